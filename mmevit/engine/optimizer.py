"""Build the optimizer with few parameter groups, and with layer-wise rate decay."""

from typing import Any

import torch
from mmengine.device import get_device
from mmengine.optim import DefaultOptimWrapperConstructor, OptimWrapper, OptimWrapperDict
from mmengine.registry import OPTIM_WRAPPER_CONSTRUCTORS
from torch import nn

from ..utils.errors import InputError
from . import muon  # noqa: F401


def each_wrapper(wrapper: OptimWrapper) -> list[OptimWrapper]:
    return list(wrapper.values()) if isinstance(wrapper, OptimWrapperDict) else [wrapper]


def accumulation_of(wrapper: OptimWrapper) -> int:
    """The batches in one step of the optimizer."""
    return max(each._accumulative_counts for each in each_wrapper(wrapper))  # noqa: SLF001


def choose_constructor(cfg: dict[str, Any]) -> dict[str, Any]:
    """mmengine's default one would ignore `layer_decay_rate` without a word."""
    is_default = cfg.get('constructor') in (None, 'DefaultOptimWrapperConstructor')
    if is_default and 'layer_decay_rate' in (cfg.get('paramwise_cfg') or {}):
        return {**cfg, 'constructor': 'EViTOptimWrapperConstructor'}
    return cfg


def fuse_on_cpu(cfg: dict[str, Any]) -> dict[str, Any]:
    """torch's fused AdamW takes a quarter of the time there, and a config may still choose."""
    optimizer = cfg.get('optimizer')
    is_adamw = isinstance(optimizer, dict) and optimizer.get('type') == 'AdamW'
    if not is_adamw or get_device() != 'cpu' or torch.__version__ < '2.4':
        return cfg
    if {'fused', 'foreach', 'differentiable'} & set(cfg['optimizer']):
        return cfg
    return {**cfg, 'optimizer': {**cfg['optimizer'], 'fused': True}}


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class EViTOptimWrapperConstructor(DefaultOptimWrapperConstructor):
    """Apply `layer_decay_rate` and `backbone_lr_mult`, and merge groups of equal settings.

    A rate in `custom_keys` would turn off `norm_decay_mult` and `bias_decay_mult` for that part.
    mmengine makes a group for each tensor, and torch steps one group at a time.
    """

    def add_params(
        self, params: list[dict], module: nn.Module, prefix: str = '', **options: Any
    ) -> None:
        super().add_params(params, module, prefix, **options)
        if prefix:  # a submodule: merge once, at the top
            return
        if (rate := self.paramwise_cfg.get('layer_decay_rate')) is not None:
            self._decay_by_layer(params, module, rate)
        if (factor := self.paramwise_cfg.get('backbone_lr_mult')) is not None:
            backbone = set(module.get_submodule('backbone').parameters())
            for group in params:
                if group['params'][0] in backbone:
                    group['lr'] = group.get('lr', self.base_lr) * factor
        merged: dict[str, dict] = {}
        for group in params:
            tensors = group.pop('params')
            merged.setdefault(repr(group), group | {'params': []})['params'] += tensors
        params[:] = merged.values()

    def _decay_by_layer(self, groups: list[dict], model: nn.Module, rate: float) -> None:
        """Each step from the head down to the stem multiplies the learning rate by `rate`."""
        if not isinstance(rate, int | float) or not 0 < rate <= 1:
            raise InputError(f'layer_decay_rate must be above 0 and at most 1, not {rate!r}.')
        backbone = getattr(model, 'backbone', None)
        get_layer_depth = getattr(backbone, 'get_layer_depth', None)
        if get_layer_depth is None:
            raise InputError(
                f'layer_decay_rate needs a backbone with get_layer_depth, which '
                f'{type(backbone).__name__} lacks. Remove it from optim_wrapper.paramwise_cfg.'
            )
        names = {parameter: name for name, parameter in model.named_parameters()}
        for group in groups:
            depth, layers = get_layer_depth(names[group['params'][0]], 'backbone.')
            group['lr'] = group.get('lr', self.base_lr) * rate ** (layers - 1 - depth)
