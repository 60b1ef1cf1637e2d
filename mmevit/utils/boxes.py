"""Boxes as rows of x1, y1, x2, y2."""

import numpy as np
from pycocotools import mask as coco_mask


def from_xywh(boxes: object) -> np.ndarray:
    x, y, width, height = np.array(boxes, float).reshape(-1, 4).T
    return np.stack([x, y, x + width, y + height], axis=1)


def iou(first: np.ndarray, second: np.ndarray, are_crowds: np.ndarray | None = None) -> np.ndarray:
    """Return the (N, M) IoUs. With a crowd, it is the fraction of the first box inside it."""
    if not len(first) or not len(second):
        return np.zeros((len(first), len(second)))
    a, b = (np.hstack([x[:, :2], x[:, 2:] - x[:, :2]]).astype(float) for x in (first, second))
    return coco_mask.iou(a, b, np.zeros(len(b), np.uint8) if are_crowds is None else are_crowds)
