"""Try stricter NMS on the saved detections, so that it is advised only if it helps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ...coco.annotations import Record
from ...coco.scorer import score
from ...utils.errors import InputError
from ..inference.detector import Detector
from ..inference.overlaps import records_without_overlaps
from ..scoring.scored_results import ScoredResults

USUAL_IOU, STRICT_IOU = 0.5, 0.4


class Nms(NamedTuple):
    """A setting of NMS, and the flags of `predict` and `test` that give it."""

    flags: str
    is_agnostic: bool
    iou_thr: float


def stricter_nms(model: Detector | None) -> list[Nms]:
    """Return the settings to try for a model, or for the results of an unknown one."""
    lower = Nms(f'--iou-thr {STRICT_IOU}', False, STRICT_IOU)
    if model is None:
        return [Nms(f'--agnostic-nms --iou-thr {USUAL_IOU}', True, USUAL_IOU), lower]
    is_agnostic = bool(model.selection.agnostic_nms)
    settings = [] if is_agnostic else [Nms('--agnostic-nms', True, model.iou_thr)]
    if model.iou_thr > STRICT_IOU:
        with suppress(InputError):  # an ONNX file or a DETR has no IoU threshold to set
            model.choosing(iou_thr=STRICT_IOU)
            settings.append(lower._replace(is_agnostic=is_agnostic))
    return settings


def rescored(scored: ScoredResults, settings: Sequence[Nms]) -> Iterator[tuple[str, ScoredResults]]:
    """Yield the flags of each setting that removes a box, with the scores of the boxes left."""
    labels, rules = scored.labels, scored.scores['bbox'].rules
    for nms in settings:
        kept = _suppressed(scored.results, nms)
        if len(kept) < len(scored.results):
            scores = score(labels, kept, 'bbox', list(labels.class_counts()), rules)
            yield nms.flags, ScoredResults(labels, kept, {'bbox': scores}, scored.unlisted)


def _suppressed(results: Sequence[Record], nms: Nms) -> list[Record]:
    groups = defaultdict(list)
    for result in results:
        groups[result['image_id'], nms.is_agnostic or result['category_id']].append(result)
    return [r for group in groups.values() for r in records_without_overlaps(group, nms.iou_thr)]
