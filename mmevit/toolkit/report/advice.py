"""What would help a detector most, from the evidence. The report's template has the words."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...coco.images import Size
from .mistakes import Analysis

WORTHWHILE = 0.01  # of AP
RELATIVE_GAIN = 0.1  # a low AP that grows by this share is rising too
MOST_MISTAKES = 3  # kinds to advise on
FEW_LABELS = 50  # training objects of a class
GOOD_AP50 = 0.9  # a class that reaches it has enough labels, however few
FEW_OBJECTS = 5  # the recall of fewer says nothing
RECALL_GAP = 0.15  # between small objects and the others
UNDER_THRESHOLD = 0.1  # of the objects
MANY_DUPLICATES = 0.25  # of the false alarms: they cost little AP, as they rank low
WIDE_INTERVAL = 0.15  # of recall


@dataclass(frozen=True)
class Training:
    """The figures of a run, by epoch."""

    epochs: int
    chosen_epoch: int
    loss: dict[int, float]
    validation_ap: dict[str, dict[int, float]]  # for 'bbox' and 'segm'


@dataclass(frozen=True)
class Advice:
    topic: str
    evidence: dict[str, Any] = field(default_factory=dict)


def advise(
    analyses: Mapping[str, Analysis],
    training_labels: Mapping[str, int] | None = None,
    training: Training | None = None,
    input_size: Size | None = None,
) -> list[Advice]:
    """`analyses` are one split's, by kind. `training_labels` are counts by class."""
    boxes = analyses['bbox']
    advice = [] if boxes.chosen.correct else [Advice('nothing_found')]
    if training:
        advice += _still_rising(training, input_size)
    if boxes.chosen.correct:
        advice += _costliest_mistakes(analyses)
        advice += _small_objects(boxes, input_size, training)
    if boxes.missed_under_threshold >= max(FEW_OBJECTS, UNDER_THRESHOLD * boxes.objects):
        counts = dict(count=boxes.missed_under_threshold, missed=boxes.mistakes['missed'])
        advice.append(Advice('under_threshold', counts))
    if training_labels:
        advice += _few_labels(boxes, training_labels)
    if boxes.likely_unlabelled:
        advice.append(Advice('likely_unlabelled', dict(count=boxes.likely_unlabelled)))
    low, high = boxes.recall_interval
    if boxes.chosen.correct and high - low > WIDE_INTERVAL:
        advice.append(Advice('few_pictures', dict(pictures=boxes.pictures, interval=(low, high))))
    return advice


def _still_rising(training: Training, input_size: Size | None) -> Iterator[Advice]:
    """Over the last quarter or more: any run ends flat, as its learning rate falls."""
    curve = training.validation_ap.get('bbox', {})
    earlier = [epoch for epoch in curve if epoch <= 0.75 * training.epochs]
    if earlier and training.chosen_epoch == max(curve):
        since = max(earlier, key=curve.__getitem__)
        gain = curve[training.chosen_epoch] - curve[since]
        if gain >= WORTHWHILE or gain > RELATIVE_GAIN * curve[since]:
            evidence = dict(gain=gain, since=since, ap=curve[since], size=input_size)
            yield Advice('still_rising', dict(evidence, epochs=2 * training.epochs))


def _costliest_mistakes(analyses: Mapping[str, Analysis]) -> Iterator[Advice]:
    boxes = analyses['bbox']
    many = max(FEW_OBJECTS, MANY_DUPLICATES * boxes.chosen.false_alarms)
    for place, (key, lost) in enumerate(sorted(boxes.lost_ap50.items(), key=lambda x: -x[1])):
        is_common = key == 'duplicate' and boxes.mistakes[key] >= many
        if is_common or (place < MOST_MISTAKES and lost >= WORTHWHILE):
            cells = [cell for cell in boxes.confusions if cell.outcome == key][:3]
            yield Advice(key, dict(lost_ap50=lost, count=boxes.mistakes[key], commonest=cells))
    if masks := analyses.get('segm'):
        gap = (boxes.scores['mAP_50'] or 0) - (masks.scores['mAP_50'] or 0)
        if gap >= 3 * WORTHWHILE:
            yield Advice('rough_masks', dict(lost_ap50=gap))


def _small_objects(
    boxes: Analysis, input_size: Size | None, training: Training | None
) -> Iterator[Advice]:
    small = boxes.small_objects
    # Where most objects are small, the few others are no measure of what the model could do.
    expected = 1 if small.count > boxes.objects / 2 else small.recall_of_others or 0
    is_common = small.count >= max(FEW_OBJECTS, 0.05 * boxes.objects)
    if is_common and (small.recall or 0) <= expected - RECALL_GAP:
        larger = input_size and [math.ceil(side * 1.5 / 32) * 32 for side in input_size]
        yield Advice(
            'small_objects', dict(vars(small), size=larger, epochs=training and training.epochs)
        )


def _few_labels(boxes: Analysis, training_labels: Mapping[str, int]) -> Iterator[Advice]:
    good = {each.name for each in boxes.classes if (each.ap50 or 0) >= GOOD_AP50}
    few = {n: c for n, c in training_labels.items() if 0 < c < FEW_LABELS and n not in good}
    if few:
        rarest_first = dict(sorted(few.items(), key=lambda item: item[1]))
        yield Advice('few_labels', dict(classes=rarest_first, limit=FEW_LABELS))
