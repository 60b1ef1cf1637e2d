"""Class-agnostic NMS."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np
import torch
from torchvision.ops import nms

from ...coco.annotations import Record
from .results import Detections

AGNOSTIC_IOU = 0.5  # for a model that has no NMS of its own


def without_overlaps(found: Detections, iou_thr: float) -> Detections:
    """Apply class-agnostic NMS to the detections of an image."""
    return found[_kept(found.boxes, found.scores, iou_thr)]


def records_without_overlaps(records: Sequence[Record], iou_thr: float) -> list[Record]:
    """Apply class-agnostic NMS to COCO results that are grouped by image."""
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
