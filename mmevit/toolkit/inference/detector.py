"""A loaded detector."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from mmdet.structures.mask import encode_mask_results
from mmengine.config import Config
from torch import nn

from ...coco.masks import as_text
from ...coco.scorer import MAX_DETS, results_that_count
from ...config.detection import final_test_cfg, replace_test_cfg, with_limits
from ...engine.large_masks import encode_large_masks
from ...utils.console import inform
from ...utils.errors import InputError
from ...utils.files import FilePath
from ..datasets.reading import read_dataset
from ..datasets.split import Split
from ..scoring.scored_results import ScoredResults
from .class_filter import choose_classes
from .images import as_rgb
from .overlaps import AGNOSTIC_IOU, without_overlaps
from .predictor import Predictor
from .records import Predicted, records_for
from .results import Detections
from .selection import Selection
from .tiles import merge_tiles, tile_windows


class SplitScore(NamedTuple):
    split: Split
    found: Predicted
    results: ScoredResults

    def best_threshold(self) -> float | None:
        """Return the score threshold with the best F1, or None without any true positive."""
        return self.results.best_threshold()


class Detector(Predictor):
    """Predicts boxes, and masks if the model has them."""

    score_thr = 0.3  # as in mmdet's own inferencer
    selection = Selection()

    def __init__(self, model: nn.Module, cfg: Config, metainfo: Mapping[str, Any]) -> None:
        super().__init__(model, cfg, metainfo)
        encode_large_masks(model)

    @property
    def iou_thr(self) -> float:
        if self.selection.iou_thr is not None:
            return self.selection.iou_thr
        return final_test_cfg(self.cfg).get('nms', {}).get('iou_threshold', AGNOSTIC_IOU)

    @property
    def max_dets(self) -> int:
        return self.selection.max_dets or final_test_cfg(self.cfg).get('max_per_img', MAX_DETS)

    def record(self) -> dict[str, Any]:
        return super().record() | dict(agnostic_nms=bool(self.selection.agnostic_nms))

    def choosing(self, **choices: Any) -> 'Detector':
        """Return a copy with these fields of `Selection`, as other threads may use this one."""
        chosen, asked = copy.copy(self), Selection(**choices)
        chosen.selection = self.selection.updated(**choices)
        asked.labels_among(self.classes)
        if asked.iou_thr is not None or asked.size or (asked.max_dets or 0) > self.max_dets:
            chosen.reconfigure(with_limits(self.cfg, asked.iou_thr, asked.max_dets, asked.size))
        if asked.classes is not None:
            chosen.keep_classes(asked.labels_among(self.classes))
        return chosen

    def keep_classes(self, labels: list[int]) -> None:
        """Filter the classes before max_per_img applies, or raise it if the head cannot."""
        self.model = self._sharing_weights()
        has_nms = 'nms' in final_test_cfg(self.cfg)
        if not choose_classes(self.model, labels, len(self.classes)) and has_nms:
            self.selection = self.selection.updated(max_dets=self.max_dets)
            self.reconfigure(with_limits(self.cfg, None, self.max_dets * len(self.classes), None))

    def reconfigure(self, cfg: Config) -> None:
        """Switch to the test_cfg and the input size of another config."""
        before, after = final_test_cfg(self.cfg), final_test_cfg(cfg)
        if before != after:
            self.model = self._sharing_weights()
            replace_test_cfg(self.model, before, after)
        self.configure(cfg)

    def _sharing_weights(self) -> Any:
        """Return a copy of the network that shares its weights, but not its settings."""
        shared: list[Any] = [*self.model.parameters(), *self.model.buffers()]
        shared.append(getattr(self.model, 'backbone', None))
        return copy.deepcopy(self.model, {id(each): each for each in shared})

    def scores_on(
        self, data: FilePath, split: str | None, images: FilePath | None
    ) -> dict[str, Any]:
        dataset = read_dataset(data, images, image_options=self.image_options)
        part = dataset.for_scoring(split, self.trained_on)
        figures = self.score(part.split).results.figures()
        inform(str(part))
        return figures

    def score(self, split: Split, found: Predicted | None = None) -> SplitScore:
        """Predict on a split, unless its results are `found` already, and score them."""
        found = found or records_for(self, split)
        limit = max(self.selection.max_dets or 0, results_that_count(split.labels))
        results = ScoredResults.of(split.labels, found.records, 'The results', limit)
        return SplitScore(split, found, results)

    def run_in_tiles(self, pixels: np.ndarray, side: int) -> Detections:
        windows = tile_windows(pixels.shape[1], pixels.shape[0], side)
        unlimited = copy.copy(self)
        unlimited.selection = Selection(classes=self.selection.classes)
        found: list[Any] = []
        for x1, y1, x2, y2 in windows:
            found += unlimited.run([self.prepare(pixels[y1:y2, x1:x2])])
        return self.selected(merge_tiles(as_rgb(pixels), windows, found))

    def selected(self, found: Detections) -> Detections:
        found = found[np.isin(found.labels, self.selection.labels_among(self.classes))]
        if self.selection.agnostic_nms:
            found = without_overlaps(found, self.iou_thr)
        return found[: self.selection.max_dets]

    def result(self, rgb: np.ndarray, output: Any) -> Detections:
        if 'pred_instances' not in output:
            raise InputError(
                'The model predicts a panoptic map, but no instances. '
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
        return self.selected(Detections(rgb, scores, labels, self.names(labels), boxes, rles))
