"""The report's example images: small JPEGs, and the outlines that the page draws over them."""

import base64
import os
from dataclasses import dataclass, field, replace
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
from ..scoring.matching import MISTAKES, NO_OBJECT, Outcome, first_of_each_object
from .figures import ScoredSplit
from .mistakes import likely_unlabelled

# These bound the size of the page, whatever the data.
EXAMPLES, IMAGE_BYTES = 2, 50_000  # of each kind of mistake, and of the weakest class
CROPS, CROP_BYTES = 8, 9_000
MISTAKE_MARKS, CORRECT_MARKS = 15, 50  # on one image
CORNERS = 40  # of one mask's outline
LONGEST_SIDE = 1200
TAG_WIDTH, TAG_HEIGHT = 8.6, 4.8  # percent of an image's width
Window = tuple[int, int, int, int]  # x, y, width and height, in the image's pixels
Tables = dict[Outcome, np.ndarray]  # the detections, or for MISSED the objects


@dataclass(frozen=True)
class Mark:
    """A detection or a missed object, as it is drawn and listed."""

    outcome: str
    outline: str  # an SVG path
    corner: tuple[float, float]  # where its tag goes
    labelled: str | None = None
    detected: str | None = None
    score: float | None = None
    correct_score: float | None = None  # of the true positive on the same object
    label_outline: str = ''  # of the object that a loose detection is on


@dataclass(frozen=True)
class Card:
    """An example image."""

    file_name: str
    problem: str = ''  # why it cannot be shown
    source: str = ''
    window: Window = (0, 0, 1, 1)
    marks: list[Mark] = field(default_factory=list)
    not_drawn: int = 0  # further mistakes of the kinds that it shows

    @cached_property
    def tag_places(self) -> dict[int, tuple[float, float]]:
        """Return for each mistake's tag the free place nearest its corner, in percent."""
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
    """Chooses examples among the boxes or the masks of a split."""

    def __init__(self, split: ScoredSplit, kind: str, score_thr: float) -> None:
        self.split, self.kind = split, kind
        self.kept = split.matches[kind].above(score_thr)
        self.mistakes = {outcome: self.kept.having(outcome) for outcome in MISTAKES}
        self.correct = self.kept.having(Outcome.CORRECT)

    def of_mistake(self, key: str) -> list[Card]:
        """Return examples of one kind of mistake."""
        outcome = Outcome[key.upper()]
        return self._examples({outcome: self.mistakes[outcome]})

    def of_class(self, name: str) -> list[Card]:
        """Return examples of the mistakes on a class's objects, and of its false positives."""
        label, tables = self.kept.classes.index(name), {}
        own_objects = np.flatnonzero(self.kept.objects['label'] == label)
        for outcome, rows in self.mistakes.items():
            is_own = rows['label'] == label
            if outcome == Outcome.WRONG_CLASS:
                is_own |= np.isin(rows['object'], own_objects)
            tables[outcome] = rows[is_own]
        return self._examples(tables, self.kept.objects['image'][own_objects])

    def likely_unlabelled(self) -> list[Card]:
        return [
            self._card(row['image'], {Outcome.BACKGROUND: row[None]}, around=row)
            for row in likely_unlabelled(self.kept)[:CROPS]
        ]

    def _examples(self, tables: Tables, preferred: np.ndarray | None = None) -> list[Card]:
        """Choose the images whose mistakes have the highest sum of scores. A miss counts as 1."""
        weights = np.zeros(len(self.kept.images))
        for outcome, rows in tables.items():
            drawn = _drawn(outcome, rows)
            scores = 1 if outcome == Outcome.MISSED else np.maximum(drawn['score'], 1e-9)
            np.add.at(weights, drawn['image'], scores)
        images = np.flatnonzero(weights)
        is_preferred = np.isin(images, () if preferred is None else preferred)
        return [
            self._card(image, {o: rows[rows['image'] == image] for o, rows in tables.items()})
            for image in images[np.lexsort((-weights[images], ~is_preferred))][:EXAMPLES]
        ]

    def _card(self, image: int, tables: Tables, around: np.void | None = None) -> Card:
        record = self.kept.labels.images[self.kept.images[image]]
        path = os.path.join(self.split.folder or '', record['file_name'])
        name = without_local_folders(record['file_name'])
        try:
            bgr = self.split.reader.read(path, size_of(record))
        except InputError as error:
            return Card(name, problem=str(error).replace(path, name))
        size = (bgr.shape[1], bgr.shape[0])
        mistakes = [(o, row) for o, rows in tables.items() for row in _drawn(o, rows)]
        mistakes = mistakes[:MISTAKE_MARKS]
        marks = [self._mark(outcome, row, size) for outcome, row in mistakes]
        if around is None:
            window, most_bytes = (0, 0, *size), IMAGE_BYTES
            correct = self.correct[self.correct['image'] == image]
            # Those on the same object as a mistake come first, so that the limit leaves them in.
            objects = [row['object'] for o, row in mistakes if o != Outcome.MISSED]
            order = np.argsort(~np.isin(correct['object'], objects), kind='stable')
            correct = correct[order[:CORRECT_MARKS]]
            marks += [self._mark(Outcome.CORRECT, row, size) for row in correct]
        else:
            window, most_bytes = _surroundings(self.kept.results[around['row']], size), CROP_BYTES
        x, y, width, height = window
        return Card(
            name,
            source=_jpeg(bgr[y : y + height, x : x + width], most_bytes),
            window=window,
            marks=marks,
            not_drawn=sum(map(len, tables.values())) - len(mistakes),
        )

    def _mark(self, outcome: Outcome, row: np.void, size: Size) -> Mark:
        kept, name = self.kept, self.kept.classes[row['label']]
        if outcome == Outcome.MISSED:
            return Mark(outcome.key, *self._shape(kept.labels.annotations[row['row']], size), name)
        outline, corner = self._shape(kept.results[row['row']], size)
        mark = Mark(outcome.key, outline, corner, detected=name, score=row['score'])
        if row['object'] == NO_OBJECT:
            return mark
        target = kept.objects[row['object']]
        if outcome == Outcome.LOOSE:
            label_outline, _ = self._shape(kept.labels.annotations[target['row']], size)
            mark = replace(mark, label_outline=label_outline)
        correct_score = max(
            self.correct['score'][self.correct['object'] == row['object']], default=None
        )
        return replace(mark, labelled=kept.classes[target['label']], correct_score=correct_score)

    def _shape(self, record: Record, size: Size) -> tuple[str, tuple[float, float]]:
        """Return the outline as an SVG path, and its top left point."""
        x, y, width, height = record['bbox']
        rings = [np.array([[x, y], [x + width, y], [x + width, y + height], [x, y + height]])]
        if self.kind == 'segm':
            rings = _contours(coco_mask.decode(to_rle(record['segmentation'], size))) or rings
        path = ''.join('M' + ' '.join(f'{n:.0f}' for n in ring.ravel()) + 'Z' for ring in rings)
        left, top = rings[0][(rings[0] @ (1, 2)).argmin()].tolist()
        return path, (left, top)


def _drawn(outcome: Outcome, rows: np.ndarray) -> np.ndarray:
    """Keep one mistake of a kind on each object, since a stack of boxes hides the correct one."""
    return rows if outcome == Outcome.MISSED else first_of_each_object(rows)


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
    """Return a square of twice the box's side, as far as the image allows."""
    x, y, width, height = result['bbox']
    sides = np.minimum(max(2 * width, 2 * height, 64), size).astype(int)
    corner = np.clip((x + width / 2, y + height / 2) - sides / 2, 0, size - sides).astype(int)
    return (*corner.tolist(), *sides.tolist())


def _jpeg(bgr: np.ndarray, most_bytes: int) -> str:
    """Return the image as a data URL, at the largest size that fits."""
    scale = min(LONGEST_SIDE / max(bgr.shape), 1)
    while True:
        size = [max(round(side * scale), 1) for side in bgr.shape[1::-1]]
        small = cv2.resize(bgr, size, interpolation=cv2.INTER_AREA)
        _, data = cv2.imencode('.jpg', small, [cv2.IMWRITE_JPEG_QUALITY, 72])
        if len(data) <= most_bytes:
            return 'data:image/jpeg;base64,' + base64.b64encode(data.tobytes()).decode()
        scale *= 0.95 * (most_bytes / len(data)) ** 0.5
