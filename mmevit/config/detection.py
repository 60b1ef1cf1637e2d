"""Read and change a detector's test settings: its input size, NMS and `max_per_img`."""

import copy
import math
from collections import Counter
from typing import Any

from mmengine.config import Config
from torch import nn

from ..coco.annotations import Annotations
from ..coco.scorer import MAX_DETS
from ..utils.errors import InputError
from .building import inference_dataset, main_model


def final_test_cfg(cfg: Config) -> Any:
    """Return the `test_cfg` of the last stage, which gives the detections."""
    test_cfg = main_model(cfg.model)[1].get('test_cfg') or {}
    return test_cfg.get('rcnn', test_cfg)


def resize_step(cfg: Config) -> Any:
    """Return the test pipeline's one `Resize` to a fixed scale, or None."""
    steps = [step for step in inference_dataset(cfg)['pipeline'] if 'Resize' in str(step['type'])]
    is_plain = len(steps) == 1 and steps[0]['type'] == 'Resize' and steps[0].get('scale')
    return steps[0] if is_plain else None


def scale_of(cfg: Config) -> tuple[int, int] | None:
    """Return the scale of `resize_step`, or None."""
    if not (step := resize_step(cfg)):
        return None
    scale = step['scale']
    return (scale, scale) if isinstance(scale, int) else (scale[0], scale[1])


def with_limits(
    cfg: Config, iou_thr: float | None, max_dets: int | None, size: tuple[int, int] | None
) -> Config:
    """Return a copy with another NMS threshold, a higher `max_per_img` or another input size."""
    cfg = copy.deepcopy(cfg)
    test_cfg = final_test_cfg(cfg)
    if iou_thr is not None:
        if 'iou_threshold' not in test_cfg.get('nms', {}):
            raise InputError('This detector has no NMS, so an IoU threshold does nothing. Drop it.')
        test_cfg.nms.iou_threshold = iou_thr
    if max_dets and 'max_per_img' in test_cfg:
        test_cfg.max_per_img = max(max_dets, test_cfg.max_per_img)
    if size:
        if not (step := resize_step(cfg)):
            raise InputError("The model's test pipeline has no plain Resize, so its size is fixed.")
        step['scale'] = (max(size), min(size)) if step.get('keep_ratio') else tuple(size)
    return cfg


def raise_max_per_img(test_cfg: Any, limit: int) -> None:
    """Change a detector's `test_cfg` so that it can report this many objects in an image."""
    stages = {'rpn': 2 * limit, 'rcnn': limit} if 'rcnn' in test_cfg else {'': limit}
    for name, most in stages.items():
        stage = test_cfg.get(name, test_cfg)
        stage['max_per_img'] = max(most, stage.get('max_per_img', 0))
        if stage.get('nms_pre', 0) > 0:
            stage['nms_pre'] = max(10 * limit, stage['nms_pre'])


def raise_limit(cfg: Config, model: nn.Module, limit: int) -> None:
    """Raise `max_per_img` in a model that is built already, and in its config."""
    test_cfg = main_model(cfg.model)[1]['test_cfg']
    before = copy.deepcopy(test_cfg)
    raise_max_per_img(test_cfg, limit)
    if 'rcnn' not in before:
        replace_test_cfg(model, before, test_cfg)
    for stage in before.keys() & {'rpn', 'rcnn'}:
        replace_test_cfg(model, before[stage], test_cfg[stage])


def replace_test_cfg(model: nn.Module, old: Any, new: Any) -> None:
    """Replace `old` in every module, as each head keeps its own copy of its `test_cfg`."""
    for part in model.modules():
        if getattr(part, 'test_cfg', None) == old:
            part.test_cfg = new


def detection_limit(*label_sets: Annotations) -> int:
    """Return COCO's 100 if that is enough, or else 1.5 times the most objects in an image."""
    most = max(
        max(Counter(a['image_id'] for a in labels.annotations).values()) for labels in label_sets
    )
    return MAX_DETS if most <= MAX_DETS else math.ceil(most * 1.5 / 100) * 100
