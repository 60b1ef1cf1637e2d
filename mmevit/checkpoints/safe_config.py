"""Check a checkpoint's stored config, so that building its model runs no foreign code."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import mmengine.registry
from mmengine.config import Config

from ..compat.versions import require_mmseg
from ..config.building import inference_dataset, is_loading_step, scope_of
from .stored_config import refusing_unsafe

REGISTRIES = {
    'mmdet': ('MODELS', 'TASK_UTILS'),
    'mmpretrain': ('MODELS', 'BATCH_AUGMENTS'),
    'mmseg': ('MODELS', 'TASK_UTILS'),
    'mmengine': ('MODELS',),
}
# mmengine imports a `type` that it does not know, and mmcv evaluates an NMS's type as Python.
# Some registered classes evaluate their arguments, or download. So the types are limited too.
TRUSTED_MODULES = (
    'mmcv.cnn.bricks.',
    'mmcv.ops.',
    'mmdet.models.data_preprocessors.',
    'mmdet.models.dense_heads.',
    'mmdet.models.detectors.',
    'mmdet.models.layers.',
    'mmdet.models.losses.',
    'mmdet.models.necks.',
    'mmdet.models.roi_heads.',
    'mmdet.models.seg_heads.',
    'mmdet.models.task_modules.assigners.',
    'mmdet.models.task_modules.coders.',
    'mmdet.models.task_modules.prior_generators.',
    'mmdet.models.task_modules.samplers.',
    'mmengine.model.base_model.data_preprocessor',
    'mmengine.utils.dl_utils.parrots_wrapper',  # SyncBN
    'mmevit.models.',
    'mmpretrain.models.classifiers.image',
    'mmpretrain.models.heads.',
    'mmpretrain.models.losses.',
    'mmpretrain.models.necks.',
    'mmpretrain.models.utils.batch_augments.',
    'mmpretrain.models.utils.data_preprocessor',
    'mmseg.models.data_preprocessor',
    'mmseg.models.decode_heads.',
    'mmseg.models.losses.',
    'mmseg.models.necks.',
    'mmseg.models.segmentors.cascade_encoder_decoder',
    'mmseg.models.segmentors.encoder_decoder',
    'mmseg.structures.sampler.',
    'torch.nn.',
)
# Among those, the ones that run a config, read a file or download.
UNTRUSTED_MODULES = (
    'mmdet.models.dense_heads.atss_vlfusion_head',
    'mmdet.models.detectors.detic',
    'mmdet.models.detectors.glip',
    'mmdet.models.detectors.grounding_dino',
    'mmdet.models.detectors.kd_one_stage',
    'mmdet.models.detectors.lad',
    'mmpretrain.models.heads.margin_head',
)
OPERATORS = ('nms', 'soft_nms', 'RoIAlign', 'RoIPool')
STEPS = (
    *('LoadImageFromFile', 'PackDetInputs', 'PackInputs', 'Pad', 'CenterCrop'),
    *('Resize', 'ResizeEdge', 'ResizeShortestEdge', 'FixScaleResize', 'FixShapeResize'),
    *('EfficientNetCenterCrop', 'RandomCenterCropPad', 'PackSegInputs', 'ResizeToMultiple'),
)
DROPPED = ('_scope_', 'init_cfg', 'pretrained', 'backend_args')  # each leads to an import or a file


def safe_config(stored: Config, name: str) -> Config:
    """Return a stored config's model and test pipeline, checked so that they are safe to build."""
    if scope_of(stored) == 'mmseg':
        require_mmseg()
    with refusing_unsafe(name):
        if (scope := scope_of(stored)) not in REGISTRIES:
            raise ValueError(f'the scope {scope!r}')
        dataset = inference_dataset(stored)
        kept = {key: dataset[key] for key in ('exif', 'bit_depth') if key in dataset}
        kept['pipeline'] = [
            step
            for step in dataset['pipeline']
            if step['type'] == 'LoadImageFromFile' or not is_loading_step(step)
        ]
        parts = {key: stored[key] for key in ('model', 'data_preprocessor') if key in stored}
        parts |= {'default_scope': scope, 'test_dataloader': {'dataset': kept}}
        return Config(_checked(parts, scope))


def _checked(value: Any, scope: str) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_checked(item, scope) for item in value)
    if not isinstance(value, dict):
        return value
    if 'type' in value and not _is_trusted(value['type'], scope):
        raise ValueError(f'the type {value["type"]!r}')
    if isinstance(value.get('class_weight'), str):  # a file, which mmseg's losses would unpickle
        value = {**value, 'class_weight': None}
    return {key: _checked(item, scope) for key, item in value.items() if key not in DROPPED}


def _is_trusted(kind: str, scope: str) -> bool:
    if '.' in kind:
        scope, _, kind = kind.partition('.')
    if scope not in REGISTRIES or not find_spec(scope):
        return False
    registries = [getattr(import_module(f'{scope}.registry'), name) for name in REGISTRIES[scope]]
    for registry in (*registries, mmengine.registry.MODELS):
        registry.import_from_location()
        if kind in registry.module_dict:
            module = registry.module_dict[kind].__module__
            return module.startswith(TRUSTED_MODULES) and module not in UNTRUSTED_MODULES
    return kind in OPERATORS + STEPS
