"""The report's images: small JPEGs, and the marks that the page lays over them."""

import base64
import os
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import cv2
import numpy as np
from pycocotools import mask as coco_mask

from ...coco.annotations import Record, size_of
from ...coco.images import Size
from ...coco.masks import to_rle
from ...utils.errors import InputError
from ...utils.files import without_local_folders
from ..scoring.matching import MISTAKES, NO_OBJECT, Matches, Outcome
from .figures import ScoredSplit
from .mistakes import likely_unlabelled, worst_images

# These bound the size of the page, whatever the data.
PICTURES, IMAGE_BYTES = 6, 60_000
CROPS, CROP_BYTES = 8, 9_000
MARKS = 50  # on one image: of mistakes, and again of correct detections
CORNERS = 40  # of one mask's outline
LONGEST_SIDE = 1200
TAG_WIDTH, TAG_HEIGHT = 6.0, 3.4  # percent of an image's width
Window = tuple[int, int, int, int]  # x, y, width and height, in the image's pixels


@dataclass(frozen=True)
class Mark:
    outcome: str
    outline: str  # an SVG path
    corner: tuple[float, float]  # where its tag goes
    labelled: str | None = None
    detected: str | None = None
    score: float | None = None
    label_outline: str = ''  # where a loose one should have been


@dataclass(frozen=True)
class Card:
    file_name: str
    problem: str = ''  # why it cannot be shown
    source: str = ''
    window: Window = (0, 0, 1, 1)
    marks: list[Mark] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    @cached_property
    def tag_places(self) -> dict[int, tuple[float, float]]:
        """For each mistake's tag, the free place nearest its corner, in percent of the image."""
        x, y, width, height = self.window
        size = np.array([TAG_WIDTH, TAG_HEIGHT * width / height])
        steps = np.array(
            sorted(product(range(-3, 4), range(-8, 9)), key=lambda s: abs(2.2 * s[0]) + abs(s[1]))
        )
        places: dict[int, tuple[float, float]] = {}
        for index, mark in enumerate(self.marks):
            if mark.outcome == Outcome.CORRECT.key:
                continue
            corner = 100 * (np.array(mark.corner) - (x, y)) / (width, height) - (0, size[1])
            tried = (corner + steps * size * 1.01).clip(0, np.maximum(100 - size, 0))
            taken = np.array(list(places.values())).reshape(-1, 2)
            is_free = (np.abs(tried[:, None] - taken) >= size).any(2).all(1)
            if is_free.any():
                places[index] = tuple(tried[is_free.argmax()].tolist())
        return places


class Gallery:
    def __init__(self, split: ScoredSplit, kind: str, score_thr: float) -> None:
        self.split, self.kind = split, kind
        self.kept: Matches = split.matches[kind].above(score_thr)

    def worst(self) -> list[Card]:
        tables = {outcome: self.kept.having(outcome) for outcome in (*MISTAKES, Outcome.CORRECT)}
        return [
            self._picture(image, {o: rows[rows['image'] == image] for o, rows in tables.items()})
            for image in worst_images(self.kept)[:PICTURES]
        ]

    def likely_unlabelled(self) -> list[Card]:
        return [
            self._picture(row['image'], {Outcome.BACKGROUND: row[None]}, around=row)
            for row in likely_unlabelled(self.kept)[:CROPS]
        ]

    def _picture(
        self, image: int, tables: dict[Outcome, np.ndarray], around: np.void | None = None
    ) -> Card:
        record = self.kept.labels.images[self.kept.images[image]]
        path = os.path.join(self.split.images or '', record['file_name'])
        name = without_local_folders(record['file_name'])
        try:
            bgr = self.split.reader.read(path, size_of(record))
        except InputError as error:
            return Card(name, problem=str(error).replace(path, name))
        size = (bgr.shape[1], bgr.shape[0])
        window, most_bytes = (0, 0, *size), IMAGE_BYTES
        if around is not None:
            window, most_bytes = _surroundings(self.kept.results[around['row']], size), CROP_BYTES
        x, y, width, height = window
        rows = [(outcome, row) for outcome, table in tables.items() for row in table]
        mistakes = [each for each in rows if each[0] != Outcome.CORRECT]
        shown = mistakes[:MARKS] + rows[len(mistakes) :][:MARKS]
        return Card(
            name,
            source=_jpeg(bgr[y : y + height, x : x + width], most_bytes),
            window=window,
            marks=[self._mark(outcome, row, size) for outcome, row in shown],
            counts=Counter(outcome.key for outcome, _ in rows),
        )

    def _mark(self, outcome: Outcome, row: np.void, size: Size) -> Mark:
        kept, name = self.kept, self.kept.classes[row['label']]
        if outcome == Outcome.MISSED:
            return Mark(outcome.key, *self._shape(kept.labels.annotations[row['row']], size), name)
        labelled, label_outline = None, ''
        if row['object'] != NO_OBJECT:
            target = kept.objects[row['object']]
            labelled = kept.classes[target['label']]
            if outcome == Outcome.LOOSE:
                label_outline, _ = self._shape(kept.labels.annotations[target['row']], size)
        outline, corner = self._shape(kept.results[row['row']], size)
        return Mark(outcome.key, outline, corner, labelled, name, row['score'], label_outline)

    def _shape(self, record: Record, size: Size) -> tuple[str, tuple[float, float]]:
        """Its outline, and the top left point of that."""
        x, y, width, height = record['bbox']
        rings = [np.array([[x, y], [x + width, y], [x + width, y + height], [x, y + height]])]
        if self.kind == 'segm':
            rings = _contours(coco_mask.decode(to_rle(record['segmentation'], size))) or rings
        path = ''.join('M' + ' '.join(f'{n:.0f}' for n in ring.ravel()) + 'Z' for ring in rings)
        left, top = rings[0][(rings[0] @ (1, 2)).argmin()].tolist()
        return path, (left, top)


def _contours(mask: np.ndarray) -> list[np.ndarray]:
    found, _ = cv2.findContours(np.ascontiguousarray(mask), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    largest = sorted(found, key=cv2.contourArea, reverse=True)[:5]
    tolerance = max(mask.shape) / LONGEST_SIDE
    while True:
        rings = [cv2.approxPolyDP(ring, tolerance, True)[:, 0] for ring in largest]
        if sum(map(len, rings)) <= CORNERS:
            return rings
        tolerance *= 1.5


def _surroundings(result: Record, size: Size) -> Window:
    """A square of twice the object's side, as far as the image allows."""
    x, y, width, height = result['bbox']
    sides = np.minimum(max(2 * width, 2 * height, 64), size).astype(int)
    corner = np.clip((x + width / 2, y + height / 2) - sides / 2, 0, size - sides).astype(int)
    return (*corner.tolist(), *sides.tolist())


def _jpeg(bgr: np.ndarray, most_bytes: int) -> str:
    """As a data URL, at the largest size that fits."""
    zoom = min(LONGEST_SIDE / max(bgr.shape), 1)
    while True:
        size = [max(round(side * zoom), 1) for side in bgr.shape[1::-1]]
        small = cv2.resize(bgr, size, interpolation=cv2.INTER_AREA)
        _, data = cv2.imencode('.jpg', small, [cv2.IMWRITE_JPEG_QUALITY, 72])
        if len(data) <= most_bytes:
            return 'data:image/jpeg;base64,' + base64.b64encode(data.tobytes()).decode()
        zoom *= 0.95 * (most_bytes / len(data)) ** 0.5
