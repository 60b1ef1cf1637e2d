"""A loaded detector."""

from typing import Any

import numpy as np
from mmdet.structures.mask import encode_mask_results
from torch import nn

from ..data.labels.masks import as_text
from ..utils.errors import InputError
from .large_pictures import encode_large_masks
from .pictures import as_rgb
from .predictor import Predictor
from .results import Detections
from .tiles import merge_tiles, tile_windows


class Detector(Predictor):
    """Gives boxes, and masks if the model has them."""

    score_thr = 0.3  # as in mmdet's own inferencer

    def __init__(self, model: nn.Module, *args: Any) -> None:
        super().__init__(model, *args)
        encode_large_masks(model)

    def run_in_tiles(self, pixels: np.ndarray, side: int) -> Detections:
        windows = tile_windows(pixels.shape[1], pixels.shape[0], side)
        found: list[Any] = []
        for x1, y1, x2, y2 in windows:
            found += self.run([self.prepare(pixels[y1:y2, x1:x2])])
        return merge_tiles(as_rgb(pixels), windows, found)

    def result(self, rgb: np.ndarray, output: Any) -> Detections:
        if 'pred_instances' not in output:
            raise InputError(
                'The model gives no objects, only a map of the whole picture. '
                'Load it with a config that sets model.test_cfg.instance_on=True.'
            )
        found = output.pred_instances.cpu()
        order = found.scores.argsort(descending=True, stable=True).numpy()
        rles = None
        if 'masks' in found:
            masks = found.masks
            encoded = masks if isinstance(masks, list) else encode_mask_results(masks.numpy())
            rles = [as_text(encoded[index]) for index in order]
        scores, labels = found.scores.float().numpy()[order], found.labels.numpy()[order]
        boxes = found.bboxes.float().numpy()[order]
        return Detections(rgb, scores, labels, self.names(labels), boxes, rles)
