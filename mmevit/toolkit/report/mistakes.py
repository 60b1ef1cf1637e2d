"""The figures of a report, for the boxes or the masks of one split."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...coco.annotations import size_of
from ...coco.images import Size
from ...coco.scorer import COLUMNS, Scores
from ..scoring.matching import MISTAKES, Matches, Outcome
from .lost_ap import lost_ap

STEPS = 20  # of the score threshold, and of recall
RESAMPLES = 1000
Z = 1.96  # for 95% confidence
SMALL = 32  # pixels on a side: COCO's small objects, and RetinaNet's smallest stock anchor
UNLABELLED_IOU = 0.3  # a detection with a higher IoU may belong to that label
Interval = tuple[float, float]


@dataclass(frozen=True)
class OperatingPoint:
    """The figures at one score threshold. `correct` counts the true positives."""

    score_thr: float
    correct: int
    false_positives: int
    precision: float | None
    recall: float
    f1: float
    false_positives_per_image: float


@dataclass(frozen=True)
class ClassFigures:
    name: str
    objects: int
    correct: int
    false_positives: int
    precision: float | None
    recall: float | None
    ap: float | None
    ap50: float | None


@dataclass(frozen=True)
class Confusion:
    """One cell of the confusion matrix."""

    labelled: str | None  # None for a duplicate, or a detection on the background
    detected: str | None  # None for a missed object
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
    """Scores and rates are from 0 to 1, and counts are at the threshold of `chosen`."""

    images: int
    objects: int
    scores: dict[str, float | None]
    chosen: OperatingPoint
    recall_interval: Interval
    false_positives_per_object_interval: Interval
    mistakes: dict[str, int]  # the false positives by kind, and the missed objects
    object_outcomes: dict[str, int]  # the objects, by their highest-scoring detection
    missed_under_threshold: int  # the missed objects that a lower threshold would find
    lost_ap50: dict[str, float]
    likely_unlabelled: int
    small_objects: SmallObjects
    classes: list[ClassFigures]
    confusions: list[Confusion]  # the most frequent first
    thresholds: list[OperatingPoint]


def analyze(
    matches: Matches, scores: Scores, score_thr: float, input_size: Size | None = None
) -> Analysis:
    """Compute the figures. With `input_size`, objects are measured as the model sees them."""
    kept = matches.above(score_thr)
    recall_interval, false_positive_interval = _intervals(kept)
    outcomes = kept.object_outcomes()
    return Analysis(
        images=len(matches.images),
        objects=len(matches.objects),
        scores={column: scores.ap(column) for column in COLUMNS},
        chosen=_operating_point(matches, score_thr),
        recall_interval=recall_interval,
        false_positives_per_object_interval=false_positive_interval,
        mistakes={mistake.key: len(kept.having(mistake)) for mistake in MISTAKES},
        object_outcomes={o.key: int((outcomes == o).sum()) for o in Outcome if o <= Outcome.MISSED},
        missed_under_threshold=int(((outcomes == Outcome.MISSED) & matches.is_found()).sum()),
        lost_ap50=lost_ap(matches, score_thr),
        likely_unlabelled=len(likely_unlabelled(kept)),
        small_objects=_small_objects(kept, input_size),
        classes=_by_class(kept, scores),
        confusions=_confusions(kept),
        thresholds=[_operating_point(matches, each) for each in _thresholds(matches, score_thr)],
    )


def likely_unlabelled(kept: Matches) -> np.ndarray:
    """Return the detections away from every label that score as high as a typical true positive."""
    correct, background = kept.having(Outcome.CORRECT), kept.having(Outcome.BACKGROUND)
    median = np.median(correct['score']) if len(correct) else np.inf
    is_confident = background['score'] >= median
    return background[is_confident & (background['nearest_iou'] < UNLABELLED_IOU)]


def is_f1_better(kept: Matches, than: Matches) -> bool:
    """Whether `kept` has the higher F1 on 95% of the bootstrap samples of the images."""

    def f1_samples(each: Matches) -> np.ndarray:
        tables = (each.having(Outcome.CORRECT), each.detections, each.objects)
        correct, detections, objects = _bootstrap(each, tables).T
        return 2 * correct / np.maximum(detections + objects, 1)

    return bool((f1_samples(kept) > f1_samples(than)).mean() >= 0.95)


def _bootstrap(matches: Matches, tables: Sequence[np.ndarray]) -> np.ndarray:
    """Count each table's rows in samples of the images, which are the same in every call.

    Returns:
        An array of shape (RESAMPLES, tables).
    """
    rng, images = np.random.default_rng(0), len(matches.images)
    counts = np.array([np.bincount(table['image'], minlength=images) for table in tables])
    return np.array([counts[:, rng.integers(0, images, images)].sum(1) for _ in range(RESAMPLES)])


def _fraction(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _thresholds(matches: Matches, score_thr: float) -> list[float]:
    """Return even steps of the score, and of recall, since scores can crowd in a narrow range."""
    scores = matches.having(Outcome.CORRECT)['score']
    step = math.ceil(len(matches.objects) / STEPS)
    by_recall = [math.floor(1000 * score) / 1000 for score in (*scores[::step], *scores[-1:])]
    return sorted({*(each / STEPS for each in range(1, STEPS)), *by_recall, score_thr})


def _operating_point(matches: Matches, score_thr: float) -> OperatingPoint:
    kept = matches.above(score_thr)
    correct, detections = len(kept.having(Outcome.CORRECT)), len(kept.detections)
    return OperatingPoint(
        score_thr=score_thr,
        correct=correct,
        false_positives=detections - correct,
        precision=_fraction(correct, detections),
        recall=correct / len(kept.objects),
        f1=kept.f1(),
        false_positives_per_image=(detections - correct) / len(kept.images),
    )


def _intervals(kept: Matches) -> tuple[Interval, Interval]:
    """Return 95% confidence intervals of recall, and of the false positives per object.

    Mistakes cluster in images, so whole images are resampled. That gives no width if all images
    agree, so an interval is never narrower than Wilson's for independent objects.
    """
    tables = (kept.objects, kept.having(Outcome.CORRECT), kept.false_positives())
    samples = _bootstrap(kept, tables)
    samples = samples[samples[:, 0] > 0]
    lows, highs = np.percentile(samples[:, 1:] / samples[:, :1], [2.5, 97.5], axis=0).tolist()

    objects, correct, false_positives = map(len, tables)

    def widened(index: int, count: int, variance: float, whole: float) -> Interval:
        center, reach = count + Z**2 / 2, Z * math.sqrt(variance + Z**2 / 4)
        low, high = (round((center + sign * reach) / whole, 12) for sign in (-1, 1))
        return min(lows[index], abs(low)), max(highs[index], high)

    return (
        widened(0, correct, correct * (1 - correct / objects), objects + Z**2),  # binomial
        widened(1, false_positives, false_positives, objects),  # Poisson
    )


def _small_objects(kept: Matches, input_size: Size | None) -> SmallObjects:
    def side(row: int) -> float:
        annotation = kept.labels.annotations[row]
        size, scale = size_of(kept.labels.images[annotation['image_id']]), 1.0
        if input_size and size:
            scale = min(max(input_size) / max(size), min(input_size) / min(size))
        return math.sqrt(math.prod(annotation['bbox'][2:])) * scale

    is_small = np.array([side(row) < SMALL for row in kept.objects['row']])
    is_found = kept.is_found()
    recalls = (_fraction(is_found[group].sum(), group.sum()) for group in (is_small, ~is_small))
    return SmallObjects(SMALL, int(is_small.sum()), *recalls)


def _by_class(kept: Matches, scores: Scores) -> list[ClassFigures]:
    tables = (kept.objects, kept.having(Outcome.CORRECT), kept.false_positives())
    counts = [np.bincount(t['label'], minlength=len(kept.classes)).tolist() for t in tables]
    return [
        ClassFigures(
            name=kept.classes[label],
            objects=objects,
            correct=correct,
            false_positives=false_positives,
            precision=_fraction(correct, correct + false_positives),
            recall=_fraction(correct, objects),
            ap=scores.ap(label=label),
            ap50=scores.ap('mAP_50', label),
        )
        for label, (objects, correct, false_positives) in enumerate(zip(*counts, strict=True))
    ]


def _confusions(kept: Matches) -> list[Confusion]:
    """Count each object once, and also the duplicates and the detections on the background."""
    names, counts = kept.classes, Counter[tuple[str | None, str | None, Outcome]]()
    for row in kept.top_detections():
        labelled = names[kept.objects['label'][row['object']]]
        counts[labelled, names[row['label']], Outcome(row['outcome'])] += 1
    for label in kept.having(Outcome.MISSED)['label']:
        counts[names[label], None, Outcome.MISSED] += 1
    for outcome in (Outcome.DUPLICATE, Outcome.BACKGROUND):
        counts.update((None, names[label], outcome) for label in kept.having(outcome)['label'])
    return [
        Confusion(labelled, detected, outcome.key, count)
        for (labelled, detected, outcome), count in counts.most_common()
    ]
