"""Which results are right at IoU 0.5, and which objects are missed."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..data.labels.label_set import LabelSet, Record
from ..data.labels.values import Id
from ..utils.boxes import from_xywh, iou

IOU = 0.5


@dataclass
class Verdict:
    """One picture's results and labels. Those within a crowd are in none of the lists."""

    hits: list[Record] = field(default_factory=list)
    false_alarms: list[Record] = field(default_factory=list)
    misses: list[Record] = field(default_factory=list)


def judge(
    labels: LabelSet, results: Sequence[Record], score_thr: float = -np.inf
) -> dict[Id, Verdict]:
    """As COCO does: each result, the surest first, takes the nearest free object of its class."""
    found, truth = defaultdict(list), defaultdict(list)
    for result in sorted(results, key=lambda result: -result['score']):
        if result['score'] >= score_thr:
            found[result['image_id']].append(result)
    for annotation in labels.annotations:
        truth[annotation['image_id']].append(annotation)
    return {key: _judge_picture(labels, found[key], truth[key]) for key in labels.images}


def _judge_picture(labels: LabelSet, found: list[Record], truth: list[Record]) -> Verdict:
    is_crowd = np.array([annotation['iscrowd'] for annotation in truth], bool)
    classes = np.array([class_of(labels, annotation) for annotation in truth], object)
    is_free, verdict = ~is_crowd, Verdict()
    for result, ious in zip(found, _ious(found, truth, is_crowd), strict=True):
        is_near = (ious >= IOU) & (classes == class_of(labels, result))
        if (is_near & is_free).any():
            is_free[(ious * (is_near & is_free)).argmax()] = False
            verdict.hits.append(result)
        elif not (is_near & is_crowd).any():
            verdict.false_alarms.append(result)
    verdict.misses = [truth[index] for index in np.flatnonzero(is_free)]
    return verdict


def _ious(
    found: list[Record], truth: list[Record], is_crowd: np.ndarray | None = None
) -> np.ndarray:
    first, second = (from_xywh([r['bbox'] for r in records]) for records in (found, truth))
    return iou(first, second, None if is_crowd is None else is_crowd.astype(np.uint8))


def class_of(labels: LabelSet, record: Record) -> str:
    return labels.categories[record['category_id']]['name']


def best_f1_threshold(labels: LabelSet, results: Sequence[Record]) -> float | None:
    """The lowest score to keep for the best F1 over all classes. None if no result is right."""
    verdicts = judge(labels, results).values()
    hits = np.sort([result['score'] for verdict in verdicts for result in verdict.hits])
    alarms = np.sort([result['score'] for verdict in verdicts for result in verdict.false_alarms])
    if not len(hits):
        return None
    right = len(hits) - np.searchsorted(hits, hits)
    wrong = len(alarms) - np.searchsorted(alarms, hits)
    objects = len(hits) + sum(len(verdict.misses) for verdict in verdicts)
    best = hits[(2 * right / (right + wrong + objects)).argmax()]
    # Halfway to the next score down, so that rounding on another device keeps the same results.
    scores = np.concatenate([hits, alarms])
    return float(best + max(scores[scores < best], default=best * 0.999)) / 2


def confusions(
    labels: LabelSet, verdicts: Sequence[Verdict]
) -> Counter[tuple[str | None, str | None]]:
    """Counts of (labelled class, found class). None stands for the background."""
    counts: Counter[tuple[str | None, str | None]] = Counter()
    for verdict in verdicts:
        counts.update((class_of(labels, hit), class_of(labels, hit)) for hit in verdict.hits)
        is_free = np.ones(len(verdict.misses), bool)
        for alarm, ious in zip(
            verdict.false_alarms, _ious(verdict.false_alarms, verdict.misses), strict=True
        ):
            labelled = None
            if (ious * is_free).max(initial=0) >= IOU:
                index = (ious * is_free).argmax()
                is_free[index], labelled = False, class_of(labels, verdict.misses[index])
            counts[labelled, class_of(labels, alarm)] += 1
        counts.update((class_of(labels, verdict.misses[i]), None) for i in np.flatnonzero(is_free))
    return counts
