"""Turn a mask into one polygon, for the formats that can hold nothing else."""

from typing import Any

import cv2
import numpy as np
from pycocotools import mask as coco_mask

from ...coco.masks import Segmentation, to_rle


def outline(segmentation: Segmentation) -> np.ndarray:
    """Return one polygon, as (N, 2). Bridges of no width join its pieces and holes."""
    if isinstance(segmentation, dict):
        rings = _rings(to_rle(segmentation, segmentation['size'][::-1]))
    else:
        rings = [np.reshape(polygon, (-1, 2)) for polygon in segmentation if len(polygon) >= 6]
    points = rings[0] if rings else np.zeros((0, 2))
    for ring in rings[1:]:
        # Near enough to the closest pair, without comparing all pairs.
        at = np.linalg.norm(points - ring.mean(axis=0), axis=1).argmin()
        ring = np.roll(ring, -np.linalg.norm(ring - points[at], axis=1).argmin(), axis=0)
        points = np.concatenate([points[: at + 1], ring, ring[:1], points[at:]])
    return points


def _rings(rle: dict[str, Any]) -> list[np.ndarray]:
    """Trace the pixels' edges. OpenCV traces their centers, so it is given twice the size."""
    x, y, w, h = coco_mask.toBbox(rle).astype(int)
    if not w:
        return []
    doubled = coco_mask.decode(rle)[y : y + h, x : x + w].repeat(2, axis=0).repeat(2, axis=1)
    contours, _ = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return [(contour[:, 0] + 1) // 2 + np.array([x, y]) for contour in contours]
