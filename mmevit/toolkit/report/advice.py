"""What would help a detector most, with the evidence. templates/advice.html has the wording."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...coco.images import Size
from ..scoring.scored_results import ScoredResults
from .mistakes import Analysis

WORTHWHILE = 0.01  # of AP or F1
RELATIVE_GAIN = 0.1  # a low AP that grows by this fraction is rising too
MOST_MISTAKES = 3  # kinds to advise on
FEW_LABELS = 50  # training objects of a class
GOOD_AP50 = 0.9  # a class that reaches it has enough labels, however few
FEW_OBJECTS = 5  # the recall of fewer says nothing
RECALL_GAP = 0.15  # between small objects and the others
UNDER_THRESHOLD = 0.1  # of the objects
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
    with_nms: Iterable[tuple[str, ScoredResults]] = (),
) -> list[Advice]:
    """Return the advice for one split.

    Args:
        analyses: Its figures for 'bbox', and perhaps for 'segm'.
        training_labels: The number of training objects of each class.
        training: The run that made the model.
        input_size: The size that the model resizes images to fit.
        with_nms: Flags for stricter NMS, each with the results that it leaves.
    """
    boxes = analyses['bbox']
    advice = [] if boxes.chosen.correct else [Advice('nothing_found')]
    if training:
        advice += _still_rising(training)
    if boxes.chosen.correct:
        advice += _better_nms(boxes, with_nms)
        advice += _costliest_mistakes(analyses)
        advice += _small_objects(boxes)
    advice += _lower_threshold(boxes)
    if training_labels:
        advice += _few_labels(boxes, training_labels)
    if boxes.likely_unlabelled:
        advice.append(Advice('likely_unlabelled', dict(count=boxes.likely_unlabelled)))
    low, high = boxes.recall_interval
    if boxes.chosen.correct and high - low > WIDE_INTERVAL:
        advice.append(Advice('few_pictures', dict(images=boxes.images, interval=(low, high))))
    for each in advice:
        if each.topic in ('still_rising', 'small_objects'):
            each.evidence.update(next_run(advice, training, input_size))
    return advice


def next_run(
    advice: Sequence[Advice], training: Training | None, input_size: Size | None
) -> dict[str, Any]:
    """Return the `size` and the `epochs` that follow all of the advice at once."""
    topics = {each.topic for each in advice}
    size, epochs = input_size and list(input_size), training and training.epochs
    if size and 'small_objects' in topics:
        size = [math.ceil(side * 1.5 / 32) * 32 for side in size]
    if training and topics & {'still_rising', 'nothing_found'}:
        epochs = 2 * training.epochs
    return dict(size=size, epochs=epochs)


def _still_rising(training: Training) -> Iterator[Advice]:
    """Look at the last quarter or more, because any run ends flat as its learning rate falls."""
    curve = training.validation_ap.get('bbox', {})
    earlier = [epoch for epoch in curve if epoch <= 0.75 * training.epochs]
    if earlier and training.chosen_epoch == max(curve):
        since = max(earlier, key=curve.__getitem__)
        gain = curve[training.chosen_epoch] - curve[since]
        if gain >= WORTHWHILE or gain > RELATIVE_GAIN * curve[since]:
            yield Advice('still_rising', dict(gain=gain, since=since, ap=curve[since]))


def _better_nms(boxes: Analysis, with_nms: Iterable[tuple[str, ScoredResults]]) -> list[Advice]:
    """Advise the best of the settings that raise AP50 or F1, and lower neither."""
    before = dict(ap=boxes.scores['mAP'], ap50=boxes.scores['mAP_50'], f1=boxes.chosen.f1)
    best, best_gain = [], 0.0
    for flags, results in with_nms:
        scores, kept = results.scores['bbox'], results.matches()['bbox']
        f1 = kept.above(boxes.chosen.score_thr).f1()
        after = dict(ap=scores.ap(), ap50=scores.ap('mAP_50'), f1=f1)
        gains = [(after[key] or 0) - (before[key] or 0) for key in ('ap50', 'f1')]
        if min(gains) >= 0 and max(gains) >= WORTHWHILE and sum(gains) > best_gain:
            best = [Advice('nms', dict(flags=flags, before=before, after=after))]
            best_gain = sum(gains)
    return best


def _costliest_mistakes(analyses: Mapping[str, Analysis]) -> Iterator[Advice]:
    boxes = analyses['bbox']
    for key, lost in sorted(boxes.lost_ap50.items(), key=lambda item: -item[1])[:MOST_MISTAKES]:
        if lost >= WORTHWHILE:
            cells = [cell for cell in boxes.confusions if cell.outcome == key][:3]
            yield Advice(key, dict(lost_ap50=lost, count=boxes.mistakes[key], commonest=cells))
    if masks := analyses.get('segm'):
        gap = (boxes.scores['mAP_50'] or 0) - (masks.scores['mAP_50'] or 0)
        if gap >= 3 * WORTHWHILE:
            yield Advice('rough_masks', dict(lost_ap50=gap))


def _small_objects(boxes: Analysis) -> Iterator[Advice]:
    small = boxes.small_objects
    # Where most objects are small, the few others are no measure of what the model could do.
    expected = 1 if small.count > boxes.objects / 2 else small.recall_of_others or 0
    is_common = small.count >= max(FEW_OBJECTS, 0.05 * boxes.objects)
    if is_common and (small.recall or 0) <= expected - RECALL_GAP:
        yield Advice('small_objects', dict(vars(small)))


def _lower_threshold(boxes: Analysis) -> Iterator[Advice]:
    """Advise the highest threshold that finds enough further objects."""
    enough = max(FEW_OBJECTS, UNDER_THRESHOLD * boxes.objects)
    lower = [each for each in boxes.thresholds if each.correct >= boxes.chosen.correct + enough]
    if lower and boxes.missed_under_threshold >= enough:
        counts = dict(count=boxes.missed_under_threshold, missed=boxes.mistakes['missed'])
        yield Advice('under_threshold', dict(counts, before=boxes.chosen, after=lower[-1]))


def _few_labels(boxes: Analysis, training_labels: Mapping[str, int]) -> Iterator[Advice]:
    counts = {each.name: 0 for each in boxes.classes if each.objects}
    counts |= {name: count for name, count in training_labels.items() if count}
    rare = sorted((name for name in counts if counts[name] < FEW_LABELS), key=counts.__getitem__)
    good = {each.name for each in boxes.classes if (each.ap50 or 0) >= GOOD_AP50}
    if weak := {name: counts[name] for name in rare if name not in good}:
        totals = dict(count=len(rare), total=len(counts), good_ap50=GOOD_AP50)
        yield Advice('few_labels', dict(totals, classes=weak, limit=FEW_LABELS))
