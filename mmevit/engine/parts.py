"""Name mmevit's parts wherever a config names the stock ones, before anything is built.

A child config therefore keeps them even if it restates `train_cfg` or `default_hooks`, and the
config that a run dumps and stores is the one that ran.
"""

from collections.abc import Mapping
from typing import Any

import torch
from mmengine.device import get_device

from .optimizer import choose_constructor, fuse_on_cpu
from .precision import choose_wrapper, dtype_of

LOOPS = {'EpochBasedTrainLoop': 'EViTTrainLoop', 'IterBasedTrainLoop': 'EViTIterTrainLoop'}
DEFAULT_CHECKPOINT = {'checkpoint': dict(type='CheckpointHook', interval=1)}  # mmengine's


def own_parts(cfg: Mapping[str, Any]) -> dict[str, Any]:
    """The top-level entries to replace. Objects that are built already stay as they are."""
    parts: dict[str, Any] = {}
    if loop := _own_loop(cfg.get('train_cfg')):  # our hook needs it
        parts['train_cfg'] = loop
        hooks = DEFAULT_CHECKPOINT | dict(cfg.get('default_hooks') or {})
        parts['default_hooks'] = {name: _own_hook(hook) for name, hook in hooks.items()}
        if cfg.get('custom_hooks'):
            parts['custom_hooks'] = list(map(_own_hook, cfg['custom_hooks']))
    wrapper = cfg.get('optim_wrapper')
    if isinstance(wrapper, dict):
        parts['optim_wrapper'] = _fused(choose_constructor(choose_wrapper(wrapper)))
    return parts


def autocast_dtype(cfg: Mapping[str, Any]) -> torch.dtype:
    """What mixed precision means for this config, in validation as in training."""
    wrapper = cfg.get('optim_wrapper') or {}
    return torch.bfloat16 if wrapper.get('type') == 'EViTBf16OptimWrapper' else dtype_of(wrapper)


def _own_loop(loop: Any) -> dict[str, Any] | None:
    """None for a custom loop."""
    if not isinstance(loop, dict):
        return None
    kind = loop.get('type')
    if 'by_epoch' in loop:
        kind = 'EpochBasedTrainLoop' if loop['by_epoch'] else 'IterBasedTrainLoop'
    kind = LOOPS.get(str(kind), kind)
    if kind not in LOOPS.values():
        return None
    return {key: value for key, value in loop.items() if key != 'by_epoch'} | {'type': kind}


def _own_hook(hook: Any) -> Any:
    is_stock = isinstance(hook, dict) and hook.get('type') == 'CheckpointHook'
    if is_stock and '://' not in str(hook.get('out_dir')):
        return {**hook, 'type': 'EViTCheckpointHook'}
    return hook


def _fused(wrapper: dict[str, Any]) -> dict[str, Any]:
    optimizer = wrapper.get('optimizer')
    has_no_kernel = get_device() == 'cpu' and torch.__version__ < '2.4'
    if has_no_kernel and isinstance(optimizer, dict) and optimizer.get('fused'):
        return {**wrapper, 'optimizer': {**optimizer, 'fused': None}}  # dumped by a newer torch
    return fuse_on_cpu(wrapper)
