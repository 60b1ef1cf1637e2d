"""Inspect a config, and build its model and its pipelines."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from enum import Enum
from typing import Any

from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.model import BaseModel
from mmengine.registry import MODELS, DefaultScope

from ..compat.log_noise import without_mmdets_own_deprecations
from ..compat.singletons import in_scope
from .locations import datasets


class Task(Enum):
    """What a config trains. The value names it in a message."""

    DETECTION = 'detector'
    CLASSIFICATION = 'classifier'
    SEGMENTATION = 'segmenter'
    DISTILLATION = 'distilled backbone'


def task_of(cfg: Mapping[str, Any]) -> Task:
    if (cfg.get('model') or {}).get('type') == 'EViTDistiller':
        return Task.DISTILLATION
    by_scope = {'mmpretrain': Task.CLASSIFICATION, 'mmseg': Task.SEGMENTATION}
    return by_scope.get(scope_of(cfg), Task.DETECTION)


def build_model(cfg: Config) -> BaseModel:
    """Return the config's model in eval mode, with no weights loaded."""
    model = with_deferred_loading(cfg.model)
    if 'data_preprocessor' in cfg:  # mmpretrain keeps it outside the model
        model.setdefault('data_preprocessor', cfg.data_preprocessor.copy())
    with _in_scope_of(cfg), without_mmdets_own_deprecations():
        return MODELS.build(model).eval()


def with_deferred_loading(model: Any) -> Any:
    """Return a copy of a model's config whose EViT reads its weights only in `init_weights`."""
    if not isinstance(model, Mapping):
        return model
    model = copy.deepcopy(model)
    for _, owner in _models_with_a_backbone(model, 'model'):
        backbone = owner['backbone']
        source = backbone.get('pretrained') if is_evit(backbone) else None
        if source is True:
            backbone['pretrained'] = 'auto'
        elif source and source != 'auto' and not backbone.get('init_cfg'):
            backbone.update(pretrained=None, init_cfg=dict(type='Pretrained', checkpoint=source))
    return model


def main_model(model: Any) -> tuple[str, Any]:
    """Return the dotted key and the config of the detector or classifier that is trained.

    That is `model` itself, unless it is a wrapper such as SoftTeacher or a distiller.
    """
    found = _models_with_a_backbone(model, 'model')
    return next((each for each in found if 'teacher' not in each[0]), ('model', model))


def _models_with_a_backbone(node: Any, key: str) -> Iterator[tuple[str, Any]]:
    if isinstance(node, Mapping):
        if isinstance(node.get('backbone'), Mapping):
            yield key, node
        for name, child in node.items():
            yield from _models_with_a_backbone(child, f'{key}.{name}')


def is_evit(backbone: Any) -> bool:
    kind = backbone.get('type') if isinstance(backbone, Mapping) else None
    return str(kind).rpartition('.')[2] in ('EViT', 'EViT2024')


def build_pipeline(cfg: Config, steps: Sequence[Mapping[str, Any]]) -> Compose:
    with _in_scope_of(cfg):
        return Compose(steps)


def _in_scope_of(cfg: Config) -> AbstractContextManager:
    """Switch the default scope, which is global, only if it is not the config's already."""
    current = DefaultScope.get_current_instance()
    is_right = current is not None and current.scope_name == scope_of(cfg)
    return nullcontext() if is_right else in_scope(scope_of(cfg))


def scope_of(cfg: Mapping[str, Any]) -> str:
    return cfg.get('default_scope') or 'mmdet'


def inference_dataset(cfg: Config) -> Mapping[str, Any]:
    """Return the dataset config that says how an image is prepared for prediction."""
    found = next(datasets(cfg, 'test'), None) or next(datasets(cfg, 'val'), None)
    return found or {'pipeline': cfg.get('test_pipeline') or []}


def is_loading_step(step: Mapping[str, Any]) -> bool:
    return 'Load' in str(step['type'])


def arrives_as_rgb(cfg: Config) -> bool:
    """Return whether images reach the pipeline as RGB, as CIFAR's do. Files are decoded as BGR."""
    steps = inference_dataset(cfg).get('pipeline')
    return bool(steps) and not any(map(is_loading_step, steps or ()))


def preprocessor_of(cfg: Config) -> tuple[str, Mapping[str, Any]]:
    """Return the dotted key and the config of the data preprocessor that normalizes the images."""
    name = 'data_preprocessor'
    inner_key, inner = main_model(cfg.model)
    places = {f'model.{name}': cfg.model, name: cfg, f'{inner_key}.{name}': inner}
    key = next((key for key, parent in places.items() if parent.get(name)), name)
    options = places[key].get(name) or {}
    while name in options:  # as in MultiBranchDataPreprocessor
        key, options = f'{key}.{name}', options[name]
    return key, options


def normalization(cfg: Config) -> dict[str, Any]:
    """Return the channel order, mean and std that the config applies to pixels from 0 to 255."""
    _, options = preprocessor_of(cfg)
    is_rgb = options.get('bgr_to_rgb') or options.get('to_rgb') or arrives_as_rgb(cfg)
    return {
        'channel_order': 'RGB' if is_rgb else 'BGR',
        'mean': options.get('mean') or [0.0],
        'std': options.get('std') or [1.0],
    }
