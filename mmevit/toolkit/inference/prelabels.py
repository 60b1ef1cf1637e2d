"""Detections as labels for a person to correct, or as rows for a spreadsheet."""

import csv
import os
from collections.abc import Sequence
from typing import TextIO

import cv2
import numpy as np

from ...coco.annotations import Annotations
from ...coco.masks import area_of
from ..datasets.split import Split
from .results import Detections, Prediction

SMOOTHING = 0.7  # pixels that a polygon may stray from its mask, so that it has few vertices


class Prelabels:
    """Collects the detections of one image after another as annotations."""

    def __init__(self, classes: Sequence[str]) -> None:
        self.labels = Annotations('The predictions', has_own_ids=False)
        for number, name in enumerate(classes, start=1):
            self.labels.categories[number] = dict(id=number, name=name)

    def add(self, path: str, found: Detections) -> None:
        number, (height, width) = len(self.labels.images) + 1, found.picture.shape[:2]
        image = dict(id=number, file_name=os.path.abspath(path), width=width, height=height)
        self.labels.images[number] = image
        for row, label in enumerate(found.labels.tolist()):
            box = [round(value, 2) for value in found.coco_fields(row)['bbox']]
            mask = [] if found.polygons is None else [_smoothed(found.polygons[row])]
            if min(box[2:]) > 0 and all(mask):
                area = area_of(mask) if mask else box[2] * box[3]
                shape = dict(bbox=box, segmentation=mask, area=area, iscrowd=0)
                self.labels.annotations.append(
                    dict(image_id=number, category_id=label + 1, **shape)
                )

    def split(self) -> Split:
        return Split(self.labels, os.getcwd())  # any folder will do, as the names are absolute


def _smoothed(outline: np.ndarray) -> list[float]:
    if not len(outline):
        return []
    fewer = cv2.approxPolyDP(outline.astype(np.float32), SMOOTHING, closed=True)
    return (fewer if len(fewer) >= 3 else outline).astype(float).ravel().tolist()


class Table:
    """A CSV file with a row for each object."""

    def __init__(self, file: TextIO) -> None:
        self.writer = csv.writer(file)
        self.writer.writerow(['file', 'frame', 'class', 'score', 'x1', 'y1', 'x2', 'y2'])

    def add(self, path: str, found: Prediction, frame: int | None = None) -> None:
        for row, (name, score) in enumerate(zip(found.names, found.scores, strict=True)):
            box = found.boxes[row] if isinstance(found, Detections) else [None] * 4
            corners = ['' if value is None else f'{value:.1f}' for value in box]
            self.writer.writerow([_as_text(path), frame, _as_text(name), f'{score:.4f}', *corners])


def _as_text(cell: str) -> str:
    """Quote a cell that a spreadsheet would otherwise run as a formula."""
    return f"'{cell}" if cell.lstrip(' ')[:1] in tuple('=+-@\t\r\n') else str(cell)
