"""Build what a config describes."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.registry import MODELS, DefaultScope
from torch import nn

from ..data.locations import datasets


def build_model(cfg: Config) -> nn.Module:
    """The config's model in eval mode, with no weights loaded."""
    model = cfg.model.copy()
    if 'data_preprocessor' in cfg:  # mmpretrain keeps it outside the model
        model.setdefault('data_preprocessor', cfg.data_preprocessor.copy())
    with DefaultScope.overwrite_default_scope(scope_of(cfg)):
        return MODELS.build(model).eval()


def build_pipeline(cfg: Config, steps: Sequence[Mapping[str, Any]]) -> Compose:
    with DefaultScope.overwrite_default_scope(scope_of(cfg)):
        return Compose(steps)


def scope_of(cfg: Config) -> str:
    return cfg.get('default_scope') or 'mmdet'


def inference_dataset(cfg: Config) -> Mapping[str, Any]:
    """The dataset config that says how a picture is prepared for prediction."""
    found = next(datasets(cfg, 'test'), None) or next(datasets(cfg, 'val'), None)
    return found or {'pipeline': cfg.get('test_pipeline') or []}


def is_loading_step(step: Mapping[str, Any]) -> bool:
    return 'Load' in str(step['type'])


def arrives_as_rgb(cfg: Config) -> bool:
    """Files are decoded as BGR. CIFAR's pictures have no loading step, and are RGB."""
    steps = inference_dataset(cfg).get('pipeline')
    return bool(steps) and not any(map(is_loading_step, steps or ()))


def normalisation(cfg: Config) -> dict[str, Any]:
    """How the config turns pixels from 0 to 255 into the model's input."""
    options = cfg.model.get('data_preprocessor') or cfg.get('data_preprocessor') or {}
    is_rgb = options.get('bgr_to_rgb') or options.get('to_rgb') or arrives_as_rgb(cfg)
    return {
        'channel_order': 'RGB' if is_rgb else 'BGR',
        'mean': options.get('mean') or [0.0],
        'std': options.get('std') or [1.0],
    }
