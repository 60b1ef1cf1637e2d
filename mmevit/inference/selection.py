"""The choices that decide which objects a detector reports."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from numbers import Real
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from torchvision.ops import nms

from ..data.labels.label_set import Record
from ..models.arch import positive_ints
from ..utils.errors import InputError, check_choice, check_positive, first_few
from .results import Detections

AGNOSTIC_IOU = 0.5  # for a model that has no NMS of its own


@dataclass(frozen=True)
class Selection:
    """None leaves a choice to the model.

    Attributes:
        agnostic_nms: Of overlapping boxes keep the best, even if their classes differ.
        iou_thr: Boxes overlap if their IoU is above this.
        classes: The names of the classes to report.
        max_dets: The most objects to report in a picture.
        size: The longer and the shorter side to fit a picture into.
    """

    agnostic_nms: bool | None = None
    iou_thr: float | None = None
    classes: Sequence[str] | None = None
    max_dets: int | None = None
    size: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        check_choice('agnostic_nms', self.agnostic_nms, (None, False, True))
        iou_thr: Any = self.iou_thr
        if iou_thr is not None and not (isinstance(iou_thr, Real) and 0 <= float(iou_thr) <= 1):
            raise InputError(f'iou_thr must be from 0 to 1, not {iou_thr!r}.')
        if self.max_dets is not None:
            check_positive('max_dets', self.max_dets)
        if self.size is not None:
            positive_ints('size', self.size, 2)

    def updated(self, **choices: Any) -> 'Selection':
        return replace(self, **{key: x for key, x in choices.items() if x is not None})

    def labels_among(self, names: Sequence[str]) -> list[int]:
        """The positions of the chosen classes in a model's `names`."""
        if self.classes is None:
            return list(range(len(names)))
        chosen = [self.classes] if isinstance(self.classes, str) else list(self.classes)
        labels = []
        for wanted in chosen:
            exact = [i for i, name in enumerate(names) if name == wanted]
            alike = [i for i, name in enumerate(names) if name.casefold() == str(wanted).casefold()]
            if not alike:
                raise InputError(
                    f'The model has no class {wanted!r}. Choose from {first_few(names, 100)}.'
                )
            labels += exact or alike
        return labels


def without_overlaps(found: Detections, iou_thr: float) -> Detections:
    """NMS across the classes."""
    return found[_kept(found.boxes, found.scores, iou_thr)]


def records_without_overlaps(records: Sequence[Record], iou_thr: float) -> list[Record]:
    """The same, for COCO results in which those of a picture stand together."""
    kept = []
    for _, group in groupby(records, itemgetter('image_id')):
        own = list(group)
        boxes = np.array([record['bbox'] for record in own])
        boxes[:, 2:] += boxes[:, :2]
        kept += [own[row] for row in _kept(boxes, np.array([r['score'] for r in own]), iou_thr)]
    return kept


def _kept(boxes: np.ndarray, scores: np.ndarray, iou_thr: float) -> np.ndarray:
    rows = nms(torch.from_numpy(boxes).float(), torch.from_numpy(scores).float(), iou_thr)
    return np.sort(rows.numpy())
