"""Find a model's backbone, also inside a wrapper, and check the rest of the config against it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from mmengine.config import Config
from torch import nn

from ..checkpoints.pretrained import is_a_name
from ..config.building import Task, is_evit, main_model, normalization, preprocessor_of, task_of
from ..config.locations import datasets
from ..models.base import EViTBase
from ..utils.console import inform, warn
from ..utils.errors import InputError
from .compiling import compile_backbone

TOLERANCE = 0.2  # of a standard deviation: datasets' own statistics differ by about this much
NEED_THEIR_OWN_BACKBONE = {'RFP', 'TridentFasterRCNN'}


class Backbone(NamedTuple):
    name: str  # as in `named_modules`, such as 'student.backbone'
    module: Any  # None if the model has no backbone
    owner: nn.Module  # the detector or classifier that it belongs to


class StartingWeights(NamedTuple):
    description: str
    file: str | None = None
    is_resumed: bool = False


RANDOM = StartingWeights('random')


def main_backbone(model: nn.Module) -> Backbone:
    """Return the backbone that is trained: an EViT if there is one, and not a teacher's."""
    found = {
        name: module
        for name, module in model.named_modules()
        if isinstance(module, EViTBase) or name.split('.')[-1] == 'backbone'
    }
    if not found:
        return Backbone('', None, model)
    name = min(found, key=lambda name: ('teacher' in name, not isinstance(found[name], EViTBase)))
    path = name.split('.')
    owner = path[: path.index('backbone') if 'backbone' in path else -1]
    return Backbone(name, found[name], model.get_submodule('.'.join(owner)))


def _evits(model: nn.Module) -> list[EViTBase]:
    return [module for module in model.modules() if isinstance(module, EViTBase)]


def compile_backbones(model: nn.Module, options: Mapping[str, Any]) -> None:
    for backbone in {main_backbone(model).module, *_evits(model)} - {None}:
        compile_backbone(backbone, **options)
    inform('Compiling the backbone: the first iteration will take minutes.')


def prepare_weights(runner: Any, resumed: str | None, load_from: str | None) -> StartingWeights:
    """Load the backbone's pretrained weights, unless a checkpoint will replace all weights."""
    model, cfg = runner.bare_model, runner.cfg
    backbone = main_backbone(model).module
    is_timm = type(backbone).__name__ == 'EViTTimmBackbone'
    if resumed or load_from:
        for each in [backbone] if is_timm else _evits(model):
            each.is_init = True  # its pretrained file is not needed, and may be gone
        if resumed:
            return StartingWeights(f'resumed from {resumed}', is_resumed=True)
        return StartingWeights(f'the model from {load_from}', load_from)
    if is_timm and backbone.pretrained:
        return StartingWeights(f'the backbone from timm/{backbone.model_name}')
    if not isinstance(backbone, EViTBase):
        return RANDOM if is_timm else StartingWeights('as the config initializes them')
    if backbone.init_cfg:
        return _load_pretrained(model, backbone, cfg)
    for each in _evits(model):
        each.is_init |= not each.init_cfg  # the warning below replaces the backbone's own
    is_imagenet = any(data.get('type') == 'ImageNet' for data in datasets(cfg, 'train'))
    if task_of(cfg) is not Task.DISTILLATION and not is_imagenet:
        warn(
            'The backbone starts from random weights, which usually costs much accuracy. '
            + backbone.weights_advice()
        )
    return RANDOM


def _load_pretrained(model: nn.Module, backbone: EViTBase, cfg: Config) -> StartingWeights:
    if not backbone.is_loaded:  # now, so that a wrong file fails before the data is read
        backbone.init_weights()
    # A parent's `init_cfg` overwrites every layer of a type, so the file is loaded again after it.
    parents = (model, main_backbone(model).owner)
    backbone.is_init = not any(getattr(parent, 'init_cfg', None) for parent in parents)
    file = backbone.pretrained_file
    if file and is_a_name(file) and 'model' in cfg:
        _check_normalization(cfg, backbone, file)
    return StartingWeights(f'the backbone from {file or "its init_cfg"}', file)


def check_takes_evit(model_cfg: Mapping[str, Any]) -> None:
    """Refuse EViT in a detector that calls methods of its own backbone."""
    _, detector = main_model(model_cfg)
    special = {_type_of(detector), _type_of(detector.get('neck'))} & NEED_THEIR_OWN_BACKBONE
    if special and is_evit(detector.get('backbone')):
        raise InputError(
            f'{special.pop()} works only with its own variant of ResNet, and not with EViT. '
            'Start from another config.'
        )


def _type_of(cfg: Any) -> str:
    return str(cfg.get('type')).rpartition('.')[2] if isinstance(cfg, Mapping) else ''


def check_neck(model_cfg: Mapping[str, Any], model: nn.Module) -> None:
    """Refuse a neck whose `in_channels` are not the channels of the EViT below it."""
    backbone = getattr(main_backbone(model).owner, 'backbone', None)
    key, detector = main_model(model_cfg)
    name = 'neck' if detector.get('neck') else 'panoptic_head'  # Mask2Former has no neck
    neck = detector.get(name)
    if isinstance(neck, list | tuple):
        name, neck = f'{name}.0', neck[0]
    given = neck.get('in_channels') if isinstance(neck, Mapping) else None
    if given is None or not isinstance(backbone, EViTBase):
        return
    widths = list(backbone.out_channels)
    if _type_of(neck) == 'YOLOV3Neck':  # it lists the last stage first
        widths.reverse()
    if isinstance(given, int):
        fits = given in widths
    else:
        start = neck.get('start_level', 0)  # the levels before it are not read
        fits = len(given) == len(widths) and list(given[start:]) == widths[start:]
    if not fits:
        right = widths[-1] if isinstance(given, int) else widths
        raise InputError(
            f"{key}.{name}.in_channels is {given}, which are not the backbone's output channels. "
            f"Set it to {right}, or choose other feature maps with the backbone's out_indices."
        )


def _check_normalization(cfg: Config, backbone: EViTBase, weights: str) -> None:
    """Refuse a normalization that differs from `backbone.mean` and `backbone.std`."""
    if backbone.in_channels not in (1, 3):
        return  # only the user knows what the other channels hold
    given, std = normalization(cfg), np.array(backbone.std)
    errors = np.abs([np.subtract(given[key], getattr(backbone, key)) for key in ('mean', 'std')])
    is_color = backbone.in_channels == 3
    if np.all(errors <= TOLERANCE * std) and (given['channel_order'] == 'RGB' or not is_color):
        return
    swap = 'to_rgb' if cfg.get('default_scope') == 'mmpretrain' else 'bgr_to_rgb'
    raise InputError(
        f"{weights} was trained with another input normalization than the config's "
        f'({given["channel_order"]}, mean {given["mean"]}, std {given["std"]}). '
        f'In {preprocessor_of(cfg)[0]}, set '
        f'mean={list(backbone.mean)}, std={list(backbone.std)}, {swap}={is_color}.'
    )
