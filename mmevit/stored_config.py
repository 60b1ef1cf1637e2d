"""Read the config stored in a checkpoint as data. The file may come from anyone."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mmdet.registry
import mmengine.registry
from mmengine.config import Config

from .data.locations import datasets
from .errors import InputError

# mmengine imports a `type` that it does not know, and mmcv evaluates an NMS's type as Python.
# Some registered classes evaluate their arguments, or download. So the types are limited too.
TRUSTED_MODULES = (
    'mmcv.cnn.bricks.',
    'mmdet.models.data_preprocessors.',
    'mmdet.models.dense_heads.',
    'mmdet.models.detectors.',
    'mmdet.models.losses.',
    'mmdet.models.necks.',
    'mmdet.models.roi_heads.',
    'mmdet.models.task_modules.assigners.',
    'mmdet.models.task_modules.coders.',
    'mmdet.models.task_modules.prior_generators.',
    'mmdet.models.task_modules.samplers.',
    'mmevit.models.',
    'torch.nn.',
)
OPERATORS = ('nms', 'soft_nms', 'RoIAlign')
STEPS = ('LoadImageFromFile', 'LoadAnnotations', 'Resize', 'Pad', 'PackDetInputs')
DROPPED = ('_scope_', 'init_cfg', 'pretrained', 'backend_args')  # each leads to an import or a file


def stored_config(meta: dict[str, Any], name: str) -> Config:
    """The config that a checkpoint was trained with. Read values from it, but build nothing."""
    if not isinstance(meta.get('cfg'), str):
        raise InputError(
            f'{name} holds no config. Pass the one it was trained with: --config FILE.'
        )
    with _refusing(name):
        return Config(_parse(meta['cfg']))


def safe_detector_config(stored: Config, name: str) -> Config:
    """A stored config's model and test pipeline, checked so that they are safe to build."""
    with _refusing(name):
        dataset = next(datasets(stored, 'test'), None) or next(datasets(stored, 'val'), None)
        dataset = dataset or {'pipeline': stored.test_pipeline}
        kept = {key: dataset[key] for key in ('pipeline', 'exif', 'bit_depth') if key in dataset}
        return Config(_checked({'model': stored.model, 'test_dataloader': {'dataset': kept}}))


@contextmanager
def _refusing(name: str) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, RecursionError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(
            f'The config stored in {name} is not plain data of known parts ({error}), and mmevit '
            'never runs it. Pass a config that you trust: --config FILE.'
        ) from None


def _parse(text: str) -> dict[str, Any]:
    entries = {}
    for statement in ast.parse(text).body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=key)], value=node):
                entries[key] = _value(node)
            case _:
                raise ValueError(f'a statement on line {statement.lineno}')
    return entries


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Call(func=ast.Name(id='dict'), args=args, keywords=keywords):
            return dict(*map(_value, args), **{str(k.arg): _value(k.value) for k in keywords})
        case ast.Dict(keys=keys, values=values):
            return {k and _value(k): _value(v) for k, v in zip(keys, values, strict=True)}
        case ast.List(elts=items):
            return list(map(_value, items))
        case ast.Tuple(elts=items):
            return tuple(map(_value, items))
        case ast.Name(id='inf'):
            return float('inf')
        case ast.Constant() | ast.UnaryOp():
            return ast.literal_eval(node)
    raise ValueError(f'code on line {node.lineno}')


def _checked(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_checked, value))
    if not isinstance(value, dict):
        return value
    if 'type' in value and not _is_trusted(value['type']):
        raise ValueError(f'the type {value["type"]!r}')
    return {key: _checked(item) for key, item in value.items() if key not in DROPPED}


def _is_trusted(kind: str) -> bool:
    kind = kind.removeprefix('mmdet.')
    for registry in (mmdet.registry.MODELS, mmdet.registry.TASK_UTILS, mmengine.registry.MODELS):
        registry.import_from_location()
        if kind in registry.module_dict:
            return bool(registry.module_dict[kind].__module__.startswith(TRUSTED_MODULES))
    return kind in OPERATORS + STEPS
