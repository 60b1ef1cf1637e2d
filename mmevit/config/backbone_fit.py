"""Checks that the rest of a config suits its backbone."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from mmengine.config import Config

from ..models.base import EViTBase
from ..utils.errors import InputError
from .building import normalization

TOLERANCE = 0.2  # of a standard deviation: datasets' own statistics differ by about this much


def check_neck(model: Mapping[str, Any], backbone: EViTBase) -> None:
    name = 'neck' if model.get('neck') else 'panoptic_head'  # Mask2Former has no neck
    part = model.get(name)
    if isinstance(part, list | tuple):
        name, part = f'{name}.0', part[0]
    if not isinstance(part, Mapping) or (given := part.get('in_channels')) is None:
        return
    widths = list(backbone.out_channels)
    if isinstance(given, int):
        fits = given in widths
    else:
        start = part.get('start_level', 0)  # the levels before it are not read
        fits = len(given) == len(widths) and list(given[start:]) == widths[start:]
    if not fits:
        right = widths[-1] if isinstance(given, int) else widths
        raise InputError(
            f"model.{name}.in_channels is {given}, which are not the backbone's widths. Set it to "
            f"{right}, or choose other maps with the backbone's out_indices."
        )


def check_normalization(cfg: Config, backbone: EViTBase, weights: str) -> None:
    """For weights that are known to expect `backbone.mean` and `backbone.std`."""
    if backbone.in_channels not in (1, 3):
        return  # only the user knows what the other channels hold
    given, std = normalization(cfg), np.array(backbone.std)
    errors = np.abs([np.subtract(given[key], getattr(backbone, key)) for key in ('mean', 'std')])
    is_color = backbone.in_channels == 3
    if np.all(errors <= TOLERANCE * std) and (given['channel_order'] == 'RGB' or not is_color):
        return
    key = 'model.data_preprocessor' if 'data_preprocessor' in cfg.model else 'data_preprocessor'
    swap = 'to_rgb' if cfg.get('default_scope') == 'mmpretrain' else 'bgr_to_rgb'
    raise InputError(
        f'{weights} was trained on other pixel values than the config gives its channels '
        f'({given["channel_order"]}, mean {given["mean"]}, std {given["std"]}). In {key}, set '
        f'mean={list(backbone.mean)}, std={list(backbone.std)}, {swap}={is_color}.'
    )
