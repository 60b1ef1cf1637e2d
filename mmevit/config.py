"""Read a config, and build what it describes."""

import os
from collections.abc import Mapping
from typing import Any

from mmengine.config import Config
from mmengine.registry import MODELS, init_default_scope
from torch import nn

from .errors import InputError
from .shipped import config_path


def load_config(path: str, overrides: Mapping[str, Any] | None = None) -> Config:
    """Read a config file, or the shipped config of that name."""
    if not os.path.isfile(path):
        try:
            path = config_path(path.removeprefix('mmevit::'))
        except InputError as error:
            raise InputError(f'The file {path} does not exist, and {error}') from None
    try:
        cfg = Config.fromfile(path)
    except Exception as error:  # a config is a program, and may raise anything
        raise InputError(
            f'Cannot read the config {path}: {type(error).__name__}: {error}'
        ) from error
    if 'model' not in cfg:
        raise InputError(f'{path} defines no `model`. Give a whole config, not one of its bases.')
    try:
        cfg.merge_from_dict(overrides or {})
    except (KeyError, TypeError) as error:
        raise InputError(f'--cfg-options does not fit {path}: {error}') from None
    return cfg


def escape_templates(source: str) -> str:
    """Keep `{{` in a config's strings as text: mmengine would fill in variables there."""
    return source.replace('{{', r'\x7b\x7b')


def is_classifier(cfg: Config) -> bool:
    return bool(cfg.get('default_scope') == 'mmpretrain')


def normalisation(cfg: Config) -> dict[str, Any]:
    """How the config turns pixels from 0 to 255 into the model's input."""
    options = cfg.model.get('data_preprocessor') or cfg.get('data_preprocessor') or {}
    # CIFAR's pictures arrive as RGB, with no loading step, and so are not converted.
    steps = (cfg.get('test_dataloader') or {}).get('dataset', {}).get('pipeline')
    arrives_as_rgb = bool(steps) and 'Load' not in str(steps[0]['type'])
    is_rgb = options.get('bgr_to_rgb') or options.get('to_rgb') or arrives_as_rgb
    return {
        'channel_order': 'RGB' if is_rgb else 'BGR',
        'mean': options.get('mean') or [0.0],
        'std': options.get('std') or [1.0],
    }


def build_model(cfg: Config) -> nn.Module:
    """The config's model in eval mode, with no weights loaded."""
    init_default_scope(cfg.get('default_scope', 'mmdet'))
    model = cfg.model.copy()
    if 'data_preprocessor' in cfg:  # mmpretrain keeps it outside the model
        model.setdefault('data_preprocessor', cfg.data_preprocessor.copy())
    return MODELS.build(model).eval()
