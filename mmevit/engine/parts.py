"""Replace mmengine's loops, hooks and optimizer wrapper by mmevit's, before anything is built.

A child config therefore keeps them even if it restates `train_cfg` or `default_hooks`, and the
config that a run dumps and stores is the one that ran.
"""

from collections.abc import Mapping
from typing import Any

import torch

from .optimizer import choose_constructor, fuse_on_cpu
from .precision import choose_wrapper, dtype_of

LOOPS = {'EpochBasedTrainLoop': 'EViTTrainLoop', 'IterBasedTrainLoop': 'EViTIterTrainLoop'}
DEFAULT_HOOKS = {  # what mmengine adds if the config leaves them out
    'checkpoint': dict(type='CheckpointHook', interval=1),
    'param_scheduler': dict(type='ParamSchedulerHook'),
}


def own_parts(cfg: Mapping[str, Any]) -> dict[str, Any]:
    """Return the top-level entries to replace. Objects that are built already stay as they are."""
    parts: dict[str, Any] = {}
    if loop := _own_loop(cfg.get('train_cfg')):
        parts['train_cfg'] = loop
    if cfg.get('train_cfg') is not None:
        hooks = DEFAULT_HOOKS | dict(cfg.get('default_hooks') or {})
        parts['default_hooks'] = {name: _own_hook(hook, bool(loop)) for name, hook in hooks.items()}
        if cfg.get('custom_hooks'):
            parts['custom_hooks'] = [_own_hook(hook, bool(loop)) for hook in cfg['custom_hooks']]
    wrapper = cfg.get('optim_wrapper')
    if isinstance(wrapper, dict):
        parts['optim_wrapper'] = fuse_on_cpu(choose_constructor(choose_wrapper(wrapper)))
    return parts


def autocast_dtype(cfg: Mapping[str, Any]) -> torch.dtype:
    """Return the config's mixed precision dtype, for validation as for training."""
    wrapper = cfg.get('optim_wrapper') or {}
    return torch.bfloat16 if wrapper.get('type') == 'EViTBf16OptimWrapper' else dtype_of(wrapper)


def _own_loop(loop: Any) -> dict[str, Any] | None:
    """Return the config of our loop, or None for a custom loop."""
    if not isinstance(loop, dict):
        return None
    kind = loop.get('type')
    if 'by_epoch' in loop:
        kind = 'EpochBasedTrainLoop' if loop['by_epoch'] else 'IterBasedTrainLoop'
    kind = LOOPS.get(str(kind), kind)
    if kind not in LOOPS.values():
        return None
    return {key: value for key, value in loop.items() if key != 'by_epoch'} | {'type': kind}


def _own_hook(hook: Any, has_our_loop: bool) -> Any:
    kind = hook.get('type') if isinstance(hook, dict) else None
    if kind == 'ParamSchedulerHook':
        return {**hook, 'type': 'EViTEffectiveBatchHook'}
    if kind == 'CheckpointHook' and has_our_loop and '://' not in str(hook.get('out_dir')):
        return {**hook, 'type': 'EViTCheckpointHook'}
    return hook
