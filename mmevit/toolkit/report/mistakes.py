"""The figures of a report, for the boxes or the masks of one split."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...coco.annotations import size_of
from ...coco.images import Size
from ...coco.scorer import COLUMNS, Scores
from ..scoring.matching import MISTAKES, ONE_AN_OBJECT, Matches, Outcome
from .lost_ap import lost_ap

THRESHOLDS = [step / 20 for step in range(1, 20)]
RESAMPLES = 1000
Z = 1.96  # for 95% confidence
SMALL = 32  # pixels on a side: COCO's small objects, and RetinaNet's smallest stock anchor
UNLABELLED_IOU = 0.3  # a detection that overlaps a label more may be about that label
Interval = tuple[float, float]


@dataclass(frozen=True)
class OperatingPoint:
    """What a threshold gives. A false alarm is any detection that is not correct."""

    score_thr: float
    correct: int
    false_alarms: int
    precision: float | None
    recall: float
    false_alarms_per_picture: float


@dataclass(frozen=True)
class ClassFigures:
    name: str
    objects: int
    correct: int
    false_alarms: int
    precision: float | None
    recall: float | None
    ap: float | None
    ap50: float | None


@dataclass(frozen=True)
class Confusion:
    labelled: str | None  # None for a duplicate, or a detection on the background
    detected: str | None  # None for a miss
    outcome: str
    count: int


@dataclass(frozen=True)
class SmallObjects:
    side: int
    count: int
    recall: float | None
    recall_of_others: float | None


@dataclass(frozen=True)
class Analysis:
    """Shares are from 0 to 1, and counts are at the threshold of `chosen`."""

    pictures: int
    objects: int
    scores: dict[str, float | None]
    chosen: OperatingPoint
    recall_interval: Interval
    false_alarms_per_object_interval: Interval
    mistakes: dict[str, int]
    missed_under_threshold: int  # the misses that a lower threshold would find
    lost_ap50: dict[str, float]
    likely_unlabelled: int
    small_objects: SmallObjects
    classes: list[ClassFigures]
    confusions: list[Confusion]  # the commonest first
    thresholds: list[OperatingPoint]


def analyse(
    matches: Matches, scores: Scores, score_thr: float, input_size: Size | None = None
) -> Analysis:
    """With the model's `input_size`, objects are measured as the model sees them."""
    kept = matches.above(score_thr)
    recall_interval, false_alarm_interval = _intervals(kept)
    is_missed = kept.object_outcomes() == Outcome.MISSED
    is_findable = matches.object_outcomes() == Outcome.CORRECT
    return Analysis(
        pictures=len(matches.images),
        objects=len(matches.objects),
        scores={column: scores.ap(column) for column in COLUMNS},
        chosen=_operating_point(matches, score_thr),
        recall_interval=recall_interval,
        false_alarms_per_object_interval=false_alarm_interval,
        mistakes={mistake.key: len(kept.having(mistake)) for mistake in MISTAKES},
        missed_under_threshold=int((is_missed & is_findable).sum()),
        lost_ap50=lost_ap(matches, score_thr),
        likely_unlabelled=len(likely_unlabelled(kept)),
        small_objects=_small_objects(kept, input_size),
        classes=_by_class(kept, scores),
        confusions=_confusions(kept),
        thresholds=[_operating_point(matches, each) for each in sorted({*THRESHOLDS, score_thr})],
    )


def likely_unlabelled(kept: Matches) -> np.ndarray:
    """Detections away from every label, that score as high as a typical correct one."""
    correct, spare = kept.having(Outcome.CORRECT), kept.having(Outcome.BACKGROUND)
    typical = np.median(correct['score']) if len(correct) else np.inf
    return spare[(spare['score'] >= typical) & (spare['nearest_iou'] < UNLABELLED_IOU)]


def worst_images(kept: Matches) -> list[int]:
    """Those with a mistake, the one with the most first."""
    images = np.concatenate([kept.having(mistake)['image'] for mistake in MISTAKES])
    return [image for image, _ in Counter(np.sort(images).tolist()).most_common()]


def is_f1_better(kept: Matches, than: Matches) -> bool:
    """Beyond the noise: on 95% of the resamplings of the images, which both share."""

    def counts_of(each: Matches) -> np.ndarray:
        return _by_image(each, (each.having(Outcome.CORRECT), each.detections, each.objects))

    counts = np.array([counts_of(kept), counts_of(than)])
    rng, pictures, wins = np.random.default_rng(0), len(kept.images), 0
    for _ in range(RESAMPLES):
        correct, detections, objects = counts[..., rng.integers(0, pictures, pictures)].sum(2).T
        new, old = correct / np.maximum(detections + objects, 1)
        wins += new > old
    return wins >= 0.95 * RESAMPLES


def _by_image(matches: Matches, tables: Sequence[np.ndarray]) -> np.ndarray:
    """How many rows of each table lie in each image: (tables, images)."""
    pictures = len(matches.images)
    return np.array([np.bincount(table['image'], minlength=pictures) for table in tables])


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _operating_point(matches: Matches, score_thr: float) -> OperatingPoint:
    outcomes = matches.detections['outcome'][matches.detections['score'] >= score_thr]
    correct = int((outcomes == Outcome.CORRECT).sum())
    return OperatingPoint(
        score_thr=score_thr,
        correct=correct,
        false_alarms=len(outcomes) - correct,
        precision=_share(correct, len(outcomes)),
        recall=correct / len(matches.objects),
        false_alarms_per_picture=(len(outcomes) - correct) / len(matches.images),
    )


def _intervals(kept: Matches) -> tuple[Interval, Interval]:
    """95% intervals of the correct detections and the false alarms, for each object.

    Mistakes cluster in images, so whole images are resampled. That sees no doubt where all
    images agree, so an interval is never narrower than that of independent objects.
    """
    tables = (kept.objects, kept.having(Outcome.CORRECT), kept.false_alarms())
    counts = _by_image(kept, tables)
    rng, pictures = np.random.default_rng(0), len(kept.images)
    samples = np.array(
        [counts[:, rng.integers(0, pictures, pictures)].sum(1) for _ in range(RESAMPLES)]
    )
    samples = samples[samples[:, 0] > 0]
    lows, highs = np.percentile(samples[:, 1:] / samples[:, :1], [2.5, 97.5], axis=0).tolist()

    objects, correct, alarms = map(len, tables)

    def widened(index: int, count: int, variance: float, whole: float) -> Interval:
        """Wilson's score interval."""
        center, reach = count + Z**2 / 2, Z * math.sqrt(variance + Z**2 / 4)
        low, high = (round((center + sign * reach) / whole, 12) for sign in (-1, 1))
        return min(lows[index], abs(low)), max(highs[index], high)

    return (
        widened(0, correct, correct * (1 - correct / objects), objects + Z**2),  # binomial
        widened(1, alarms, alarms, objects),  # Poisson
    )


def _small_objects(kept: Matches, input_size: Size | None) -> SmallObjects:
    def side(row: int) -> float:
        annotation = kept.labels.annotations[row]
        size, zoom = size_of(kept.labels.images[annotation['image_id']]), 1.0
        if input_size and size:
            zoom = min(max(input_size) / max(size), min(input_size) / min(size))
        return math.sqrt(math.prod(annotation['bbox'][2:])) * zoom

    is_small = np.array([side(row) < SMALL for row in kept.objects['row']])
    is_found = kept.object_outcomes() == Outcome.CORRECT
    recalls = (_share(is_found[group].sum(), group.sum()) for group in (is_small, ~is_small))
    return SmallObjects(SMALL, int(is_small.sum()), *recalls)


def _by_class(kept: Matches, scores: Scores) -> list[ClassFigures]:
    tables = (kept.objects, kept.having(Outcome.CORRECT), kept.false_alarms())
    counts = [np.bincount(t['label'], minlength=len(kept.classes)).tolist() for t in tables]
    return [
        ClassFigures(
            name=kept.classes[label],
            objects=objects,
            correct=correct,
            false_alarms=alarms,
            precision=_share(correct, correct + alarms),
            recall=_share(correct, objects),
            ap=scores.ap(label=label),
            ap50=scores.ap('mAP_50', label),
        )
        for label, (objects, correct, alarms) in enumerate(zip(*counts, strict=True))
    ]


def _confusions(kept: Matches) -> list[Confusion]:
    counts: Counter[tuple[str | None, str | None, str]] = Counter()
    for outcome in Outcome:
        rows = kept.having(outcome)
        own: list[str | None] = [kept.classes[label] for label in rows['label']]
        labelled = detected = own
        if outcome == Outcome.MISSED:
            detected = [None] * len(rows)
        elif outcome in (Outcome.CORRECT, *ONE_AN_OBJECT):
            labelled = [kept.classes[label] for label in kept.objects['label'][rows['object']]]
        else:
            labelled = [None] * len(rows)
        counts.update((*pair, outcome.key) for pair in zip(labelled, detected, strict=True))
    return [Confusion(*cell, count) for cell, count in counts.most_common()]
