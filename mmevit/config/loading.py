"""Read a config, and explain the mistakes in one."""

import copy
import inspect
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

from mmengine.config import Config
from mmengine.runner import Runner

from ..utils.console import warn
from ..utils.errors import InputError
from ..utils.parameters import ConfigSource
from .names import find_config

RUNNER_KEYS = set(inspect.signature(Runner).parameters)
# Top-level keys that are read though a config need not state them.
OPTIONAL_KEYS = {
    *RUNNER_KEYS,
    *('activation_checkpointing', 'compile', 'efficient_conv_bn_eval', 'find_unused_parameters'),
    *('model_wrapper_cfg', 'runner_type', 'sync_bn', 'tensorboard', 'tta_model', 'tta_pipeline'),
    'total_batch_size',
}
# How Python and mmengine's registries report a mistyped key or type.
MISTAKES = re.compile(
    r'__init__\(\) (got an unexpected keyword argument|missing \d+ required)'
    r'|is not in the \S+ registry'
)


def load_config(source: ConfigSource, overrides: Mapping[str, Any] | None = None) -> Config:
    """Read a config file, or mmevit's config of that name. A `Config` is copied."""
    cfg = copy.deepcopy(source) if isinstance(source, Config) else _read(os.fspath(source))
    name = cfg.filename or 'The config'
    if 'model' not in cfg:
        raise InputError(f'{name} defines no `model`. Give a whole config, not one of its bases.')
    for key in cfg.keys() - RUNNER_KEYS:
        if close := get_close_matches(key, RUNNER_KEYS, n=1, cutoff=0.9):
            warn(f'{name} sets `{key}`, which the runner does not read. Did you mean {close[0]}?')
    for key in overrides or {}:
        if (top := key.partition('.')[0]) not in cfg and top not in OPTIONAL_KEYS:
            warn(f'{name} has no `{top}`, so setting {key} may change nothing. Check its spelling.')
    try:
        cfg.merge_from_dict(copy.deepcopy(dict(overrides or {})))
    except (IndexError, KeyError, TypeError) as error:
        raise InputError(f'--cfg-options does not fit {name}: {error}') from None
    return cfg


def _read(source: str) -> Config:
    path = find_config(source)
    try:
        return Config.fromfile(path)
    except InputError as error:
        raise InputError(f'Cannot read the config {path}: {error}') from None
    except Exception as error:  # a config is a program, and may raise anything
        raise InputError(
            f'Cannot read the config {path}: {type(error).__name__}: {error}'
        ) from error


@contextmanager
def explaining_mistakes(cfg: Config) -> Iterator[None]:
    """Raise an InputError for a misspelled key or type, or for an operator that mmcv-lite lacks."""
    try:
        yield
    except NotImplementedError as error:
        if 'needs compiled mmcv' not in str(error):
            raise
        raise InputError(str(error)) from error
    except (KeyError, TypeError) as error:
        message = str(error.args[0]) if error.args else ''
        if not MISTAKES.search(message):
            raise
        raise InputError(
            f'{cfg.filename or "The config"} has a wrong entry: {message.partition(". ")[0]}. '
            'Check the spelling there and in --cfg-options.'
        ) from error


def escape_templates(source: str) -> str:
    """Keep `{{` in a config's strings as text: mmengine would fill in variables there."""
    return source.replace('{{', r'\x7b\x7b')
