"""Build what a config describes."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from enum import Enum
from typing import Any

from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.model import BaseModel
from mmengine.registry import MODELS, DefaultScope

from ..compat.log_noise import without_mmdets_own_deprecations
from .locations import datasets


class Task(Enum):
    """What a config trains. The value names it in a message."""

    DETECTION = 'detector'
    CLASSIFICATION = 'classifier'
    SEGMENTATION = 'segmenter'
    DISTILLATION = 'distilled backbone'


def task_of(cfg: Config) -> Task:
    if (cfg.get('model') or {}).get('type') == 'EViTDistiller':
        return Task.DISTILLATION
    by_scope = {'mmpretrain': Task.CLASSIFICATION, 'mmseg': Task.SEGMENTATION}
    return by_scope.get(scope_of(cfg), Task.DETECTION)


def build_model(cfg: Config) -> BaseModel:
    """The config's model in eval mode, with no weights loaded."""
    model = without_loading(cfg.model)
    if 'data_preprocessor' in cfg:  # mmpretrain keeps it outside the model
        model.setdefault('data_preprocessor', cfg.data_preprocessor.copy())
    with _in_scope_of(cfg), without_mmdets_own_deprecations():
        return MODELS.build(model).eval()


def without_loading(model: Any) -> Any:
    """A copy whose EViT reads no file as it is built, for a model that gets other weights."""
    model, backbone = model.copy(), model.get('backbone')
    if is_evit(backbone) and backbone.get('pretrained') not in (None, False, 'auto'):
        model['backbone'] = type(backbone)(backbone, pretrained=None)
    return model


def is_evit(backbone: Any) -> bool:
    kind = backbone.get('type') if isinstance(backbone, Mapping) else None
    return str(kind).rpartition('.')[2] in ('EViT', 'EViT2024')


def build_pipeline(cfg: Config, steps: Sequence[Mapping[str, Any]]) -> Compose:
    with _in_scope_of(cfg):
        return Compose(steps)


def _in_scope_of(cfg: Config) -> AbstractContextManager:
    """The scope is global, so one that is right already is not touched."""
    current = DefaultScope.get_current_instance()
    is_right = current is not None and current.scope_name == scope_of(cfg)
    return DefaultScope.overwrite_default_scope(None if is_right else scope_of(cfg))


def scope_of(cfg: Config) -> str:
    return cfg.get('default_scope') or 'mmdet'


def inference_dataset(cfg: Config) -> Mapping[str, Any]:
    """The dataset config that says how an image is prepared for prediction."""
    found = next(datasets(cfg, 'test'), None) or next(datasets(cfg, 'val'), None)
    return found or {'pipeline': cfg.get('test_pipeline') or []}


def is_loading_step(step: Mapping[str, Any]) -> bool:
    return 'Load' in str(step['type'])


def arrives_as_rgb(cfg: Config) -> bool:
    """Files are decoded as BGR. CIFAR's images have no loading step, and are RGB."""
    steps = inference_dataset(cfg).get('pipeline')
    return bool(steps) and not any(map(is_loading_step, steps or ()))


def normalization(cfg: Config) -> dict[str, Any]:
    """How the config turns pixels from 0 to 255 into the model's input."""
    options = cfg.model.get('data_preprocessor') or cfg.get('data_preprocessor') or {}
    is_rgb = options.get('bgr_to_rgb') or options.get('to_rgb') or arrives_as_rgb(cfg)
    return {
        'channel_order': 'RGB' if is_rgb else 'BGR',
        'mean': options.get('mean') or [0.0],
        'std': options.get('std') or [1.0],
    }
