"""Match detections to objects at IoU 0.5, and give each false positive a kind.

True positives follow COCO's rule, and the kinds of mistake follow TIDE (Bolya et al., 2020).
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
LOOSE_IOU = 0.1  # a detection with a lower IoU is not on the object at all
NO_OBJECT = -1


class Outcome(IntEnum):
    """An object has one of the first four outcomes, and a detection any but MISSED."""

    CORRECT = 0
    WRONG_CLASS = 1
    LOOSE = 2
    MISSED = 3
    DUPLICATE = 4
    BACKGROUND = 5

    @property
    def key(self) -> str:
        return self.name.lower()


MISTAKES: tuple[Outcome, ...] = tuple(outcome for outcome in Outcome if outcome != Outcome.CORRECT)
# `image` and `label` index `Matches.images` and `Matches.classes`. `row` indexes the annotations
# for an object, and the results for a detection. `object` indexes `Matches.objects`.
OBJECT = np.dtype([('image', int), ('label', int), ('row', int)])
DETECTION = np.dtype(
    [*OBJECT.descr, ('score', float), ('outcome', int), ('object', int), ('nearest_iou', float)]
)


@dataclass(frozen=True)
class Matches:
    """The objects and detections of a split, without crowd regions and the detections in them."""

    labels: Annotations
    results: Sequence[Record]
    images: list[Id]
    classes: list[str]
    objects: np.ndarray  # of OBJECT
    detections: np.ndarray  # of DETECTION, by falling score

    def above(self, score_thr: float) -> 'Matches':
        """Return the matches without the detections that score under a threshold."""
        return replace(self, detections=self.detections[self.detections['score'] >= score_thr])

    def having(self, outcome: Outcome) -> np.ndarray:
        """Return the detections that have an outcome, or for MISSED the objects."""
        if outcome == Outcome.MISSED:
            return self.objects[self.object_outcomes() == outcome]
        return self.detections[self.detections['outcome'] == outcome]

    def false_positives(self) -> np.ndarray:
        return self.detections[self.detections['outcome'] != Outcome.CORRECT]

    def is_found(self) -> np.ndarray:
        """Return for each object whether it has a true positive, and so counts toward recall."""
        return np.isin(np.arange(len(self.objects)), self.having(Outcome.CORRECT)['object'])

    def top_detections(self) -> np.ndarray:
        """Return each object's highest-scoring detection, which decides its predicted class.

        A loose detection counts only if the object has no other. The right class wins a tie.
        """
        rows = self.detections[self.detections['object'] != NO_OBJECT]
        order = np.lexsort((rows['outcome'], -rows['score'], rows['outcome'] == Outcome.LOOSE))
        return first_of_each_object(rows[order])

    def object_outcomes(self) -> np.ndarray:
        """Return for each object the outcome of its top detection, or MISSED if it has none."""
        outcomes, top = np.full(len(self.objects), int(Outcome.MISSED)), self.top_detections()
        outcomes[top['object']] = top['outcome']
        return outcomes

    def f1(self) -> float:
        return 2 * len(self.having(Outcome.CORRECT)) / (len(self.detections) + len(self.objects))

    def best_f1_threshold(self) -> float | None:
        """Return the score threshold with the best F1, or None if there is no true positive."""
        scores, correct = self.detections['score'], self.having(Outcome.CORRECT)['score']
        if not len(correct):
            return None
        found, kept = (np.searchsorted(-each, -correct, 'right') for each in (correct, scores))
        best = correct[::-1][(found / (kept + len(self.objects)))[::-1].argmax()]
        # Halfway to the next score down, so that rounding on another device keeps the same results.
        return float(best + max(scores[scores < best][:1], default=best * 0.999)) / 2


def first_of_each_object(detections: np.ndarray) -> np.ndarray:
    """Return the first detection of each object, and all that are on none, in the given order."""
    keep = detections['object'] == NO_OBJECT
    keep[np.unique(detections['object'], return_index=True)[1]] = True
    return detections[keep]


def match(
    labels: Annotations, results: Sequence[Record], kind: str = 'bbox', max_dets: int | None = None
) -> Matches:
    """Match results to labels by the IoU of their boxes ('bbox') or masks ('segm').

    `max_dets` limits the results of one class in one image, as in COCO.
    """
    classes = list(labels.class_counts())
    positions = {name: position for position, name in enumerate(classes)}
    label_of = {key: positions[category['name']] for key, category in labels.categories.items()}
    # COCO breaks ties between scores by the order of the image ids.
    images = sorted(labels.images, key=lambda key: (isinstance(key, str), key))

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
    """Yield each detection's index, its outcome, and the index of the object that it is on.

    The detections must be sorted by falling score. The labels from `count` on are crowd regions.
    """
    overlaps = defaultdict(list)
    rows, columns = np.nonzero(ious >= LOOSE_IOU)
    for i, j, iou in zip(
        rows.tolist(), columns.tolist(), ious[rows, columns].tolist(), strict=True
    ):
        overlaps[i].append((iou, j))

    matched: set[int] = set()
    for i, label in enumerate(found_labels):
        near = sorted(overlaps[i], reverse=True)
        on = [j for iou, j in near if iou >= IOU and j < count]
        own = [j for j in on if truth_labels[j] == label]
        if free := [j for j in own if j not in matched]:
            matched.add(free[0])
            yield i, Outcome.CORRECT, free[0]
        elif any(iou >= IOU and j >= count and truth_labels[j] == label for iou, j in near):
            continue
        elif own:
            yield i, Outcome.DUPLICATE, own[0]
        elif on:
            yield i, Outcome.WRONG_CLASS, on[0]
        elif beside := [j for _, j in near if j < count and truth_labels[j] == label]:
            yield i, Outcome.LOOSE, beside[0]
        else:
            yield i, Outcome.BACKGROUND, None
