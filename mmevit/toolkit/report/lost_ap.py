"""What each kind of mistake costs: the AP50 that is gained if it alone is put right."""

import numpy as np

from ..scoring.matching import DETECTION, MISTAKES, ONE_AN_OBJECT, Matches, Outcome

RECALLS = np.linspace(0, 1, 101)


def lost_ap(matches: Matches, score_thr: float) -> dict[str, float]:
    """From 0 to 1, for the very mistakes that are counted at a threshold. They have no sum."""
    labels, kept = np.unique(matches.objects['label']), matches.above(score_thr)
    lower = matches.detections[matches.detections['score'] < score_thr]
    before = ap50(matches.detections, matches.objects, labels)
    after = {kind: ap50(_put_right(kept, lower, kind), kept.objects, labels) for kind in MISTAKES}
    return {kind.key: max(ap - before, 0.0) for kind, ap in after.items()}


def ap50(detections: np.ndarray, objects: np.ndarray, labels: np.ndarray) -> float:
    """COCO's AP at IoU 0.5, as the mean over `labels`."""
    aps, is_correct = [], detections['outcome'] == Outcome.CORRECT
    for label in labels:
        found = is_correct[detections['label'] == label].cumsum()
        count = np.count_nonzero(objects['label'] == label)
        precision = np.maximum.accumulate((found / np.arange(1, len(found) + 1))[::-1])[::-1]
        steps = np.searchsorted(found / count, RECALLS)
        aps.append(np.append(precision, 0)[steps].mean())
    return float(np.mean(aps))


def _put_right(kept: Matches, lower: np.ndarray, mistake: Outcome) -> np.ndarray:
    """All detections, by falling score. `lower` are those under the threshold."""
    detections = kept.detections.copy()
    is_mistake = detections['outcome'] == mistake
    if mistake == Outcome.MISSED:  # each is found, with the highest score
        targets = np.flatnonzero(kept.object_outcomes() == mistake)
        found = np.zeros(len(targets), DETECTION)
        found['label'], found['outcome'] = kept.objects['label'][targets], Outcome.CORRECT
        detections = np.concatenate([found, detections])
    elif mistake in ONE_AN_OBJECT:
        targets = detections['object'][is_mistake]
        detections['label'][is_mistake] = kept.objects['label'][targets]
        detections['outcome'][is_mistake] = Outcome.CORRECT
    else:
        targets, detections = np.zeros(0, int), detections[~is_mistake]
    is_displaced = (lower['outcome'] == Outcome.CORRECT) & np.isin(lower['object'], targets)
    return np.concatenate([detections, lower[~is_displaced]])
