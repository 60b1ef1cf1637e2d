"""Match detections to objects at IoU 0.5, and give each mistake one kind.

Which detections are right is COCO's rule. The kinds follow TIDE (Bolya et al., 2020), but an object
takes one detection only: any further box on it is a duplicate, whatever its class.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from pycocotools import mask as coco_mask

from ...coco.annotations import Annotations, Record
from ...coco.masks import to_rle
from ...coco.values import Id

IOU = 0.5
LOOSE_IOU = 0.1  # with less, a detection is not on the object at all
NO_OBJECT = -1


class Outcome(IntEnum):
    """An object ends as one of the first four, and a detection as anything but MISSED."""

    CORRECT = 0
    WRONG_CLASS = 1
    LOOSE = 2
    MISSED = 3
    DUPLICATE = 4
    BACKGROUND = 5

    @property
    def key(self) -> str:
        return self.name.lower()


MISTAKES = tuple(outcome for outcome in Outcome if outcome)
ONE_AN_OBJECT = (Outcome.WRONG_CLASS, Outcome.LOOSE)
# `image` and `label` are positions in `Matches.images` and `.classes`, and `row` in its records.
OBJECT = np.dtype([('image', int), ('label', int), ('row', int)])
DETECTION = np.dtype(
    [*OBJECT.descr, ('score', float), ('outcome', int), ('object', int), ('nearest_iou', float)]
)


@dataclass(frozen=True)
class Matches:
    """Crowds, and the detections that lie within one, are left out."""

    labels: Annotations
    results: Sequence[Record]
    images: list[Id]
    classes: list[str]
    objects: np.ndarray  # of OBJECT
    detections: np.ndarray  # of DETECTION, by falling score

    def above(self, score_thr: float) -> 'Matches':
        """What is left at a threshold, with exactly one outcome for each object."""
        kept = self.detections[self.detections['score'] >= score_thr]
        found = kept['object'][kept['outcome'] == Outcome.CORRECT]
        is_spare = np.isin(kept['outcome'], ONE_AN_OBJECT) & np.isin(kept['object'], found)
        kept['outcome'][is_spare] = Outcome.DUPLICATE
        return replace(self, detections=kept)

    def object_outcomes(self) -> np.ndarray:
        outcomes = np.full(len(self.objects), int(Outcome.MISSED))
        for outcome in (*ONE_AN_OBJECT, Outcome.CORRECT):
            outcomes[self.having(outcome)['object']] = outcome
        return outcomes

    def having(self, outcome: Outcome) -> np.ndarray:
        """The detections with an outcome, or the objects that are missed."""
        if outcome == Outcome.MISSED:
            return self.objects[self.object_outcomes() == outcome]
        return self.detections[self.detections['outcome'] == outcome]

    def false_alarms(self) -> np.ndarray:
        return self.detections[self.detections['outcome'] != Outcome.CORRECT]

    def f1(self) -> float:
        return 2 * len(self.having(Outcome.CORRECT)) / (len(self.detections) + len(self.objects))

    def best_f1_threshold(self) -> float | None:
        """The lowest score to keep for the best F1 over all classes. None if nothing is right."""
        scores, right = self.detections['score'], self.having(Outcome.CORRECT)['score']
        if not len(right):
            return None
        found, kept = (np.searchsorted(-each, -right, 'right') for each in (right, scores))
        best = right[::-1][(found / (kept + len(self.objects)))[::-1].argmax()]
        # Halfway to the next score down, so that rounding on another device keeps the same results.
        return float(best + max(scores[scores < best][:1], default=best * 0.999)) / 2


def match(
    labels: Annotations, results: Sequence[Record], kind: str = 'bbox', max_dets: int | None = None
) -> Matches:
    """`kind` is 'bbox' or 'segm'. `max_dets` limits the results of one class in one image."""
    classes = list(labels.class_counts())
    positions = {name: position for position, name in enumerate(classes)}
    label_of = {key: positions[category['name']] for key, category in labels.categories.items()}
    images = sorted(
        labels.images, key=lambda key: (isinstance(key, str), key)
    )  # as ties are broken

    annotation_rows, result_rows = defaultdict(list), defaultdict(list)
    for row, annotation in enumerate(labels.annotations):
        annotation_rows[annotation['image_id']].append(row)
    counts: Counter[tuple[Id, int]] = Counter()
    for row in sorted(range(len(results)), key=lambda row: -results[row]['score']):
        group = (results[row]['image_id'], label_of[results[row]['category_id']])
        counts[group] += 1
        if max_dets is None or counts[group] <= max_dets:
            result_rows[group[0]].append(row)

    objects: list[tuple] = []
    detections: list[tuple] = []
    for image, key in enumerate(images):
        truth_rows = sorted(annotation_rows[key], key=lambda r: labels.annotations[r]['iscrowd'])
        truth = [labels.annotations[row] for row in truth_rows]
        found = [results[row] for row in result_rows[key]]
        truth_labels, found_labels = (
            [label_of[r['category_id']] for r in x] for x in (truth, found)
        )
        count, first = sum(not annotation['iscrowd'] for annotation in truth), len(objects)
        objects += [(image, truth_labels[i], truth_rows[i]) for i in range(count)]
        ious = _ious(found, truth, kind)
        nearest = ious.max(axis=1, initial=0).tolist()
        for i, outcome, target in _match_image(ious, found_labels, truth_labels, count):
            own = (image, found_labels[i], result_rows[key][i], found[i]['score'])
            index = NO_OBJECT if target is None else first + target
            detections.append((*own, outcome, index, nearest[i]))
    table = np.array(detections, DETECTION)
    table = table[np.argsort(-table['score'], kind='stable')]
    return Matches(labels, results, images, classes, np.array(objects, OBJECT), table)


def _ious(found: list[Record], truth: list[Record], kind: str) -> np.ndarray:
    if not found or not truth:
        return np.zeros((len(found), len(truth)))
    crowds = [annotation['iscrowd'] for annotation in truth]
    if kind == 'bbox':
        first, second = (np.array([r['bbox'] for r in each], float) for each in (found, truth))
        return coco_mask.iou(first, second, crowds)
    size = found[0]['segmentation']['size'][::-1]
    masks = ([to_rle(r['segmentation'], size) for r in each] for each in (found, truth))
    return coco_mask.iou(*masks, crowds)


def _match_image(
    ious: np.ndarray, found_labels: list[int], truth_labels: list[int], count: int
) -> Iterator[tuple[int, Outcome, int | None]]:
    """Detections come by falling score. The labels from `count` on are crowds."""
    overlaps = defaultdict(list)
    rows, columns = np.nonzero(ious >= LOOSE_IOU)
    for i, j, iou in zip(
        rows.tolist(), columns.tolist(), ious[rows, columns].tolist(), strict=True
    ):
        overlaps[i].append((iou, j))

    matched: set[int] = set()  # objects with a correct detection
    taken: set[int] = set()  # objects with any
    for i, label in enumerate(found_labels):
        near = sorted(overlaps[i], reverse=True)
        on = [j for iou, j in near if iou >= IOU and j < count]
        own = [j for j in on if truth_labels[j] == label]
        beside = [j for _, j in near if j < count and truth_labels[j] == label]
        if free := [j for j in own if j not in matched]:
            outcome, target = Outcome.CORRECT, free[0]
            matched.add(target)
        elif any(iou >= IOU and j >= count and truth_labels[j] == label for iou, j in near):
            continue
        elif not own and (free := [j for j in on if j not in taken]):
            outcome, target = Outcome.WRONG_CLASS, free[0]
        elif on:
            outcome, target = Outcome.DUPLICATE, (own or on)[0]
        elif beside:
            outcome, target = Outcome.DUPLICATE if beside[0] in taken else Outcome.LOOSE, beside[0]
        else:
            yield i, Outcome.BACKGROUND, None
            continue
        taken.add(target)
        yield i, outcome, target
