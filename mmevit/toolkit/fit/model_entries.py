"""What a written config says of its model: the start, the classes and the anchors."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from mmengine.config import Config

from ...checkpoints.pretrained import pretrained_for
from ...coco.annotations import Annotations
from ...coco.scorer import MAX_DETS
from ...config.building import is_evit
from ...config.detection import raise_max_per_img
from ...models.timm_backbone import timm_normalization
from ...models.variants import BY_NAME
from .data_profile import STOCK_ANCHOR, anchor_scale
from .recipe import Recipe

LIGHT_WIDTH = 96


def model_entries(
    base: Config, recipe: Recipe, train: Annotations, classes: int, limit: int
) -> dict[str, Any]:
    """`limit` is the most objects to report in an image."""
    frozen = dict(frozen_stages=1) if recipe.freezes_first_stage else {}
    if recipe.is_own_model:  # the ready one is described by the base
        return _whole_model(recipe.whole_model, classes, limit, frozen)
    model: dict[str, Any] = {'backbone': _start(recipe) | frozen}
    model |= _heads(recipe.detector, classes, anchor_scale(train, recipe.sides))
    if recipe.backbone:
        first_level = 0 if recipe.detector == 'mask_rcnn' else 1
        model['neck'] = dict(in_channels=recipe.channels, start_level=first_level)
        model['data_preprocessor'] = timm_normalization(recipe.backbone.partition('/')[2])
    elif recipe.variant != BY_NAME['tiny']:
        widths = recipe.variant.widths[1:] if recipe.detector == 'gfl' else recipe.variant.widths
        model['backbone'] |= dict(type=recipe.variant.network, arch=recipe.variant.arch)
        model['neck'] = dict(in_channels=list(widths))
        if recipe.variant.network != 'EViT':  # which alone can bound its keys
            inherited = {k: v for k, v in base.model.backbone.items() if k != 'max_keys'}
            model['backbone'] = inherited | model['backbone'] | dict(_delete_=True)
    if limit > MAX_DETS:
        _raise_limits(model, recipe.detector, limit)
    return model


def has_narrow_head(model: Mapping[str, Any]) -> bool:
    neck = model.get('neck')
    return isinstance(neck, Mapping) and neck.get('out_channels') in range(LIGHT_WIDTH + 1)


def _whole_model(stored: Any, classes: int, limit: int, frozen: dict[str, int]) -> dict[str, Any]:
    """The whole model as it was trained, for other classes."""
    model = _with_classes(copy.deepcopy(stored), classes)
    if is_evit(model['backbone']):
        model['backbone'].pop('frozen_stages', None)
        model['backbone'] |= frozen
    if limit > MAX_DETS and 'nms' in repr(model.get('test_cfg')):
        raise_max_per_img(model['test_cfg'], limit)
    return dict(_delete_=True, **model)


def _with_classes(part: Any, classes: int) -> Any:
    if isinstance(part, list):
        return [_with_classes(each, classes) for each in part]
    if not isinstance(part, dict):
        return part
    counts = {key: classes for key in ('num_classes', 'num_things_classes') if key in part}
    own = {k: x if k == 'rpn_head' else _with_classes(x, classes) for k, x in part.items()}
    return own | counts


def _start(recipe: Recipe) -> dict[str, Any]:
    """'auto' takes the pretrained weights, and lets a child of the config change the architecture."""
    if recipe.backbone:
        options = dict(
            model_name=recipe.backbone.partition('/')[2], pretrained=bool(recipe.weights)
        )
        return dict(_delete_=True, type='EViTTimmBackbone', **options)
    if recipe.whole_model is not None:
        return dict(pretrained=False)
    if recipe.weights in (None, pretrained_for(recipe.variant)):
        return dict(pretrained='auto' if recipe.weights else False)
    return dict(init_cfg=dict(type='Pretrained', checkpoint=recipe.weights))


def _heads(detector: str, classes: int, anchor: float) -> dict[str, Any]:
    count = dict(num_classes=classes)
    if detector == 'gfl':
        return dict(bbox_head=count)
    if detector == 'retinanet':
        return dict(bbox_head=dict(count, anchor_generator=_retina_anchors(anchor)))
    return dict(
        rpn_head=dict(anchor_generator=dict(scales=[2 * anchor])),  # from stride 4
        roi_head=dict(bbox_head=count, mask_head=count),
    )


def _retina_anchors(smallest: float) -> dict[str, Any]:
    """Smaller anchors come beside mmdet's, or large objects would move to coarser maps."""
    if smallest >= STOCK_ANCHOR:
        return dict(octave_base_scale=smallest)
    scales = np.geomspace(smallest, STOCK_ANCHOR * math.sqrt(2), 4).round(2).tolist()
    return dict(octave_base_scale=None, scales_per_octave=None, scales=scales)


def _raise_limits(model: dict[str, Any], detector: str, limit: int) -> None:
    """For images with more objects than COCO's."""
    candidates = dict(nms_pre=max(1000, 10 * limit))
    if detector != 'mask_rcnn':
        model['test_cfg'] = dict(candidates, max_per_img=limit)
        return
    proposals = dict(candidates, max_per_img=max(1000, 2 * limit))
    model['test_cfg'] = dict(rpn=proposals, rcnn=dict(max_per_img=limit))
    model['train_cfg'] = dict(rpn_proposal=proposals)
