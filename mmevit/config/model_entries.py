"""What a written config says of its model: the start, the head's size, and its classes."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data.labels.label_set import LabelSet
from ..evaluation.scorer import MAX_DETS
from ..models.pretrained import PREFIX, READY_DETECTOR, shipped_for
from ..models.timm_backbone import timm_normalisation
from .building import is_evit
from .data_profile import STOCK_ANCHOR, anchor_scale
from .detection import make_room
from .recipe import Recipe

LIGHT_WIDTH = 96


def model_entries(recipe: Recipe, train: LabelSet, classes: int, limit: int) -> dict[str, Any]:
    """`limit` is the most objects to report in a picture."""
    frozen = dict(frozen_stages=1) if recipe.freezes_first_stage else {}
    if recipe.continued and recipe.weights != PREFIX + READY_DETECTOR:  # which the base describes
        return _continued(recipe.continued, classes, limit, frozen)
    model: dict[str, Any] = {'backbone': _start(recipe) | frozen}
    if recipe.detector == 'gfl':
        model |= _gfl(recipe, model['backbone'], classes)
    else:
        anchor = anchor_scale(train, recipe.sides)
        model |= _heads(recipe.detector, classes, anchor, bool(recipe.light))
    if recipe.backbone:
        start = dict(start_level=1) if recipe.detector == 'gfl' else {}
        model['neck'] = dict(model.get('neck', {}), in_channels=recipe.channels, **start)
        model['data_preprocessor'] = timm_normalisation(recipe.backbone.partition('/')[2])
    if limit > MAX_DETS:
        _raise_limits(model, recipe.detector, limit)
    return model


def has_narrow_head(model: Mapping[str, Any]) -> bool:
    neck = model.get('neck')
    return isinstance(neck, Mapping) and neck.get('out_channels') in range(LIGHT_WIDTH + 1)


def _continued(stored: Any, classes: int, limit: int, frozen: dict[str, int]) -> dict[str, Any]:
    """The whole model as it was trained, for other classes."""
    model = _with_classes(copy.deepcopy(stored), classes)
    if is_evit(model['backbone']):
        model['backbone'].pop('frozen_stages', None)
        model['backbone'] |= frozen
    if limit > MAX_DETS and 'nms' in repr(model.get('test_cfg')):
        make_room(model['test_cfg'], limit)
    return dict(_delete_=True, **model)


def _with_classes(part: Any, classes: int) -> Any:
    if isinstance(part, list):
        return [_with_classes(each, classes) for each in part]
    if not isinstance(part, dict):
        return part
    counts = {key: classes for key in ('num_classes', 'num_things_classes') if key in part}
    own = {k: x if k == 'rpn_head' else _with_classes(x, classes) for k, x in part.items()}
    return own | counts


def _gfl(recipe: Recipe, backbone: dict[str, Any], classes: int) -> dict[str, Any]:
    model: dict[str, Any] = dict(bbox_head=dict(num_classes=classes))
    if not recipe.backbone and recipe.variant.name != 'EViT-Tiny':
        model['backbone'] = dict(backbone, type=recipe.variant.network, arch=recipe.variant.arch)
        model['neck'] = dict(in_channels=list(recipe.variant.widths[1:]))
    return model


def _start(recipe: Recipe) -> dict[str, Any]:
    """'auto' takes the shipped weights, and lets a child of the config change the architecture."""
    if recipe.backbone:
        options = dict(
            model_name=recipe.backbone.partition('/')[2], pretrained=bool(recipe.weights)
        )
        return dict(_delete_=True, type='EViTTimmBackbone', **options)
    if recipe.continued is not None:
        return dict(pretrained=False)
    if recipe.weights in (None, shipped_for(recipe.variant)):
        return dict(pretrained='auto' if recipe.weights else False)
    return dict(init_cfg=dict(type='Pretrained', checkpoint=recipe.weights))


def _heads(detector: str, count: int, anchor: float, light: bool) -> dict[str, Any]:
    def when_light(**options: Any) -> dict[str, Any]:
        return options if light else {}

    width = LIGHT_WIDTH
    neck = when_light(neck=dict(out_channels=width))
    narrow = when_light(in_channels=width, feat_channels=width)
    if detector == 'retinanet':
        anchors = dict(anchor_generator=_retina_anchors(anchor))
        loss = dict(reg_decoded_bbox=True, loss_bbox=dict(type='GIoULoss', loss_weight=2.0))
        head = dict(num_classes=count, **anchors, **loss, **narrow, **when_light(stacked_convs=2))
        return dict(**neck, bbox_head=head, test_cfg=dict(nms=dict(iou_threshold=0.6)))
    extractor, proposals = dict(out_channels=width), dict(nms_pre=500, max_per_img=200)
    return dict(
        **neck,
        rpn_head=dict(anchor_generator=dict(scales=[2 * anchor]), **narrow),  # from stride 4
        roi_head=dict(
            bbox_head=dict(num_classes=count, **when_light(in_channels=width, fc_out_channels=256)),
            mask_head=dict(
                num_classes=count,
                **when_light(in_channels=width, conv_out_channels=width, num_convs=2),
            ),
            **when_light(bbox_roi_extractor=extractor, mask_roi_extractor=extractor),
        ),
        **when_light(
            train_cfg=dict(rpn_proposal=proposals, rcnn=dict(sampler=dict(num=128))),
            test_cfg=dict(rpn=proposals),
        ),
    )


def _retina_anchors(smallest: float) -> dict[str, Any]:
    """Smaller anchors come beside mmdet's, or large objects would move to coarser maps."""
    if smallest >= STOCK_ANCHOR:
        return dict(octave_base_scale=smallest)
    scales = np.geomspace(smallest, STOCK_ANCHOR * math.sqrt(2), 4).round(2).tolist()
    return dict(octave_base_scale=None, scales_per_octave=None, scales=scales)


def _raise_limits(model: dict[str, Any], detector: str, limit: int) -> None:
    """For pictures with more objects than COCO's."""
    candidates = dict(nms_pre=max(1000, 10 * limit))
    if detector != 'mask_rcnn':
        model['test_cfg'] = dict(model.get('test_cfg', {}), **candidates, max_per_img=limit)
        return
    proposals = dict(candidates, max_per_img=max(1000, 2 * limit))
    model['test_cfg'] = dict(rpn=proposals, rcnn=dict(max_per_img=limit))
    model['train_cfg'] = model.get('train_cfg', {}) | dict(rpn_proposal=proposals)
