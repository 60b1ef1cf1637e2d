"""What each kind of mistake costs: the AP50 that is gained if it alone is put right, as in TIDE."""

import numpy as np

from .matching import MISTAKES, ONE_AN_OBJECT, Matches, Outcome

RECALLS = np.linspace(0, 1, 101)


def lost_ap(matches: Matches) -> dict[str, float]:
    """From 0 to 1, over detections of every score. The gains overlap, so they have no sum."""
    labels = np.unique(matches.objects['label'])
    before = ap50(matches.detections, matches.objects, labels)
    gains = {kind.key: ap50(*_without(matches, kind), labels) - before for kind in MISTAKES}
    return {key: max(gain, 0.0) for key, gain in gains.items()}


def ap50(detections: np.ndarray, objects: np.ndarray, labels: np.ndarray) -> float:
    """COCO's AP at IoU 0.5, as the mean over `labels`."""
    aps, is_correct = [], detections['outcome'] == Outcome.CORRECT
    for label in labels:
        found = is_correct[detections['label'] == label].cumsum()
        count = np.count_nonzero(objects['label'] == label)
        precision = np.maximum.accumulate((found / np.arange(1, len(found) + 1))[::-1])[::-1]
        steps = np.searchsorted(found / max(count, 1), RECALLS)
        # A class whose objects were all missed is perfect once that is put right.
        aps.append(np.append(precision, 0)[steps].mean() if count else 1.0)
    return float(np.mean(aps))


def _without(matches: Matches, mistake: Outcome) -> tuple[np.ndarray, np.ndarray]:
    detections, objects = matches.detections.copy(), matches.objects
    is_mistake = detections['outcome'] == mistake
    if mistake == Outcome.MISSED:
        objects = objects[matches.object_outcomes() != mistake]
    elif mistake in ONE_AN_OBJECT:
        # It becomes its object's correct detection, in place of any with a lower score.
        targets = detections['object'][is_mistake]
        is_displaced = detections['outcome'] == Outcome.CORRECT
        is_displaced &= np.isin(detections['object'], targets)
        detections['label'][is_mistake] = objects['label'][targets]
        detections['outcome'][is_mistake] = Outcome.CORRECT
        detections = detections[~is_displaced]
    else:
        detections = detections[~is_mistake]
    return detections, objects
