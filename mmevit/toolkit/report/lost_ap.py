"""What each kind of mistake costs: how much AP50 rises if it alone is corrected."""

import numpy as np

from ..scoring.matching import DETECTION, MISTAKES, Matches, Outcome, first_of_each_object

RECALLS = np.linspace(0, 1, 101)


def lost_ap(matches: Matches, score_thr: float) -> dict[str, float]:
    """Return the cost of each kind, from 0 to 1, for the mistakes counted at a threshold."""
    kept = matches.above(score_thr)
    lower = matches.detections[matches.detections['score'] < score_thr]
    before = ap50(matches.detections, matches.objects)
    after = {kind: ap50(_corrected(kept, lower, kind), matches.objects) for kind in MISTAKES}
    return {kind.key: max(ap - before, 0.0) for kind, ap in after.items()}


def ap50(detections: np.ndarray, objects: np.ndarray) -> float:
    """Return COCO's AP at IoU 0.5: the mean over the classes that have objects."""
    aps, is_correct = [], detections['outcome'] == Outcome.CORRECT
    for label, count in zip(*np.unique(objects['label'], return_counts=True), strict=True):
        found = is_correct[detections['label'] == label].cumsum()
        precision = np.maximum.accumulate((found / np.arange(1, len(found) + 1))[::-1])[::-1]
        steps = np.searchsorted(found / count, RECALLS)
        aps.append(np.append(precision, 0)[steps].mean())
    return float(np.mean(aps))


def _corrected(kept: Matches, lower: np.ndarray, mistake: Outcome) -> np.ndarray:
    """Return all detections by falling score, with one kind of mistake among `kept` corrected.

    `lower` are the detections under the threshold.
    """
    if mistake == Outcome.MISSED:  # each gets a true positive with the highest score
        missed = np.flatnonzero(kept.object_outcomes() == mistake)
        added = np.zeros(len(missed), DETECTION)
        added['object'], added['score'] = missed, np.inf
    elif mistake in (Outcome.WRONG_CLASS, Outcome.LOOSE):  # one becomes the object's true positive
        added = first_of_each_object(kept.having(mistake))
        added = added[~kept.is_found()[added['object']]]
    else:
        added = np.zeros(0, DETECTION)
    added['label'], added['outcome'] = kept.objects['label'][added['object']], Outcome.CORRECT
    others = kept.detections[kept.detections['outcome'] != mistake]
    is_displaced = (lower['outcome'] == Outcome.CORRECT) & np.isin(lower['object'], added['object'])
    detections = np.concatenate([added, others, lower[~is_displaced]])
    return detections[np.argsort(-detections['score'], kind='stable')]
