"""Run a trained detector on pictures."""

from typing import Any

import numpy as np
import torch
from mmdet.structures.mask import encode_mask_results
from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.device import get_device

from ..config import build_model, is_classifier
from ..data.drawing import Mark
from ..data.locations import datasets
from ..errors import InputError
from ..models.weights import load_model, read_weights
from ..stored_config import safe_detector_config, stored_config


class Predictor:
    """Uses the config stored in the checkpoint, unless one is given."""

    def __init__(
        self, checkpoint: str, cfg: Config | None = None, device: str | None = None
    ) -> None:
        state, meta, _ = read_weights(checkpoint)
        chosen = cfg or stored_config(meta, checkpoint)
        if is_classifier(chosen):
            raise InputError(
                f"{checkpoint} is a classifier, and this command runs detectors. Use mmpretrain's "
                'ImageClassificationInferencer, or tools/test.py.'
            )
        cfg = cfg or safe_detector_config(chosen, checkpoint)
        self.model: Any = build_model(cfg).to(device or get_device())
        load_model(self.model, state, meta, checkpoint)

        self.dataset = next(datasets(cfg, 'test'))
        steps = [step for step in self.dataset.pipeline if 'Load' not in str(step['type'])]
        self.pipeline = Compose(steps)
        metainfo = meta.get('dataset_meta') or self.dataset.get('metainfo') or {}
        if 'classes' not in metainfo:
            raise InputError(
                f'Neither {checkpoint} nor its config names the classes. '
                'Pass --config with a config whose test dataset has metainfo=dict(classes=...).'
            )
        self.classes = list(metainfo['classes'])
        self.category_ids = metainfo.get('category_ids') or range(1, len(self.classes) + 1)

    @torch.no_grad()
    def __call__(self, bgr: np.ndarray) -> list[tuple[float, Mark]]:
        """Each detection with its score."""
        shape = bgr.shape[:2]
        inputs = dict(img=bgr, img_shape=shape, ori_shape=shape, img_id=0, img_path=None)
        batch = {key: [value] for key, value in self.pipeline(inputs).items()}
        found = self.model.test_step(batch)[0].pred_instances.cpu()
        masks: list[Any] = [None] * len(found)
        if 'masks' in found:
            rles = encode_mask_results(found.masks.numpy())
            masks = [rle | {'counts': rle['counts'].decode()} for rle in rles]
        columns = (found.bboxes.tolist(), found.scores.tolist(), found.labels.tolist(), masks)
        return [
            (
                score,
                Mark([x1, y1, x2 - x1, y2 - y1], label, f'{self.classes[label]} {score:.2f}', mask),
            )
            for (x1, y1, x2, y2), score, label, mask in zip(*columns, strict=True)
        ]
