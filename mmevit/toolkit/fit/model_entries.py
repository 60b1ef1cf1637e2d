"""The `model` of a written config: its weights, its classes, its anchors and its limits."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...coco.annotations import Annotations
from ...coco.scorer import MAX_DETS
from ...config.building import is_evit
from ...config.detection import raise_max_per_img
from ...models.timm_backbone import timm_normalization
from ...models.variants import BY_NAME
from ...models.zoo import PREFIX, PRETRAINED_DETECTOR, pretrained_for
from .data_profile import STOCK_ANCHOR, anchor_scale
from .recipe import Recipe

LIGHT_WIDTH = 96
MASK_GFL = 'EViTMaskGFL'
MAX_KEYS = 300  # as in configs/fit/

Model = dict[str, Any]


def model_entries(
    base: Model, recipe: Recipe, train: Annotations, classes: int, max_dets: int
) -> Model:
    """The entries that turn the base config's model into the recipe's."""
    model = copy.deepcopy(recipe.whole_model or base)
    if not recipe.whole_model:
        _set_backbone(model, recipe)
        _set_anchors(model, recipe.detector, anchor_scale(train, recipe.sides))
    if is_evit(backbone := model['backbone']):
        backbone.pop('frozen_stages', None)
        if recipe.light and recipe.weights:
            backbone['frozen_stages'] = 1
        if recipe.whole_model:
            backbone['pretrained'] = False  # `load_from` loads all of the weights
    if recipe.detector == 'gfl':
        _set_mask_head(model, recipe.masks)
    _set_num_classes(model, classes)
    _assign_every_object(model)
    if max_dets > MAX_DETS and 'nms' in repr(model.get('test_cfg')):
        raise_max_per_img(model['test_cfg'], max_dets)
        if proposals := (model.get('train_cfg') or {}).get('rpn_proposal'):
            raise_max_per_img(proposals, 2 * max_dets)
    return _overrides(base, model)


def has_light_head(model: Mapping[str, Any]) -> bool:
    neck = model.get('neck')
    return isinstance(neck, Mapping) and neck.get('out_channels') in range(LIGHT_WIDTH + 1)


def _overrides(base: Any, wanted: Model) -> Model:
    """What a child config has to state, so that mmengine's merge into `base` gives `wanted`."""
    if not isinstance(base, dict) or base.keys() - wanted.keys():
        return dict(wanted, _delete_=True)
    changed = {key: value for key, value in wanted.items() if (key, value) not in base.items()}
    return {
        key: _overrides(base[key], value) if key in base and isinstance(value, dict) else value
        for key, value in changed.items()
    }


def _set_backbone(model: Model, recipe: Recipe) -> None:
    """Put the recipe's backbone and its weights under a new head."""
    backbone, neck = model['backbone'], model['neck']
    if recipe.backbone:
        name = recipe.backbone.partition('/')[2]
        model['backbone'] = dict(
            type='EViTTimmBackbone', model_name=name, pretrained=bool(recipe.weights)
        )
        neck.update(in_channels=recipe.channels, start_level=int(recipe.detector != 'mask_rcnn'))
        model['data_preprocessor'] |= timm_normalization(name)
        return

    backbone.update(type=recipe.variant.network, arch=recipe.variant.arch)
    neck['in_channels'] = list(recipe.variant.widths[-len(neck['in_channels']) :])
    if recipe.variant.network != 'EViT':
        del backbone['max_keys']
    # The base's pretrained='auto' takes mmevit's weights, and lets a child change the architecture.
    if not recipe.weights:
        backbone['pretrained'] = False
    elif recipe.weights != pretrained_for(recipe.variant):
        backbone['init_cfg'] = dict(type='Pretrained', checkpoint=recipe.weights)
    elif recipe.variant == BY_NAME['tiny'] and has_light_head(model):
        neck['init_cfg'] = [
            dict(type='Xavier', layer='Conv2d', distribution='uniform'),  # FPN's own
            dict(type='EViTPretrainedNeck', checkpoint=PREFIX + PRETRAINED_DETECTOR),
        ]
        if neck.get('add_extra_convs'):
            neck['add_extra_convs'] = 'on_output'  # as in the pretrained neck


def _set_anchors(model: Model, detector: str, smallest: float) -> None:
    if detector == 'mask_rcnn':
        model['rpn_head']['anchor_generator']['scales'] = [2 * smallest]  # from stride 4
    elif detector == 'retinanet' and smallest < STOCK_ANCHOR:
        # The small anchors come beside mmdet's, or large objects would move to coarser maps.
        scales = np.geomspace(smallest, STOCK_ANCHOR * math.sqrt(2), 4).round(2).tolist()
        model['bbox_head']['anchor_generator'].update(
            octave_base_scale=None, scales_per_octave=None, scales=scales
        )


def _set_mask_head(gfl: Model, masks: bool) -> None:
    """Add or remove a GFL's mask head. One that is there already stays as it is."""
    if masks and gfl['type'] != MASK_GFL:
        width = gfl['neck']['out_channels']
        gfl['type'] = MASK_GFL
        gfl['mask_roi_extractor'] = dict(
            type='GenericRoIExtractor',  # sums the crops of both levels
            roi_layer=dict(type='RoIAlign', output_size=14, sampling_ratio=0),
            out_channels=width,
            featmap_strides=[8, 16],
        )
        layers = dict(num_convs=2, in_channels=width, conv_out_channels=64)
        gfl['mask_head'] = dict(type='FCNMaskHead', class_agnostic=True, **layers)
        gfl['test_cfg']['mask_thr_binary'] = 0.5
    elif not masks and gfl['type'] == MASK_GFL:
        gfl['type'] = 'GFL'
        del gfl['mask_roi_extractor'], gfl['mask_head']


def _set_num_classes(part: Any, classes: int) -> None:
    """Set the class count of every head but the RPN's."""
    if isinstance(part, list):
        for each in part:
            _set_num_classes(each, classes)
    elif isinstance(part, dict):
        for key, value in part.items():
            if key in ('num_classes', 'num_things_classes'):
                part[key] = classes
            elif key != 'rpn_head':
                _set_num_classes(value, classes)


def _assign_every_object(model: Model) -> None:
    """Give thin and tiny objects a positive anchor too, as RetinaNet's assigner does already."""
    train_cfg, head = model.get('train_cfg'), model.get('bbox_head') or {}
    if not isinstance(train_cfg, dict):
        return
    if 'assigner' in (rpn := train_cfg.get('rpn', {})):
        rpn['assigner']['min_pos_iou'] = 0.0
    if head.get('type') == 'GFLHead' and train_cfg['assigner']['type'] == 'ATSSAssigner':
        reach = head.get('reg_max', 16) / head['anchor_generator']['octave_base_scale']
        train_cfg['assigner'].update(type='EViTATSSAssigner', reach=reach)
