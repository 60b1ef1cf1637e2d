"""Build the optimizer with few parameter groups, and with layer-wise learning rate decay."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.device import get_device
from mmengine.optim import DefaultOptimWrapperConstructor, OptimWrapper, OptimWrapperDict
from mmengine.registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIMIZERS
from torch import nn

from ..models.base import EViTBase
from ..utils.errors import InputError
from . import muon  # noqa: F401
from .backbones import main_backbone

# These constructors of mmdet and mmseg know the layers of ConvNeXt, BEiT and ViT only.
OTHER_LAYER_DECAY = (
    'LearningRateDecayOptimizerConstructor',
    'LayerDecayOptimizerConstructor',
)


def each_wrapper(wrapper: OptimWrapper) -> list[OptimWrapper]:
    return list(wrapper.values()) if isinstance(wrapper, OptimWrapperDict) else [wrapper]


def accumulation_of(wrapper: OptimWrapper) -> int:
    """Return the number of batches in one optimizer step."""
    return max(each._accumulative_counts for each in each_wrapper(wrapper))  # noqa: SLF001


@contextmanager
def unfrozen(parameters: Iterable[nn.Parameter]) -> Iterator[list[nn.Parameter]]:
    """Make the frozen parameters require gradients inside the block, and yield those."""
    frozen = [p for p in parameters if not p.requires_grad and p.is_floating_point()]
    for parameter in frozen:
        parameter.requires_grad_(True)
    try:
        yield frozen
    finally:
        for parameter in frozen:
            parameter.requires_grad_(False)


def check_config(cfg: dict[str, Any], model: nn.Module) -> None:
    """Refuse an `optim_wrapper` that would fail with a traceback."""
    optimizer = cfg.get('optimizer')
    kind = optimizer.get('type') if isinstance(optimizer, dict) else None
    with OPTIMIZERS.switch_scope_and_registry(None) as known:
        if isinstance(kind, str) and known.get(kind) is None:
            raise InputError(f'There is no optimizer {kind!r}. Check its spelling.')
    if cfg.get('type') == 'AmpOptimWrapper' and get_device() in ('cpu', 'mps'):
        raise InputError(
            f'fp16 training needs CUDA, and this run is on {get_device()}. Drop --amp, '
            "or set optim_wrapper.type='OptimWrapper' and remove its dtype."
        )
    constructor = str(cfg.get('constructor')).rpartition('.')[2]
    if constructor in OTHER_LAYER_DECAY and isinstance(main_backbone(model).module, EViTBase):
        raise InputError(
            f"{constructor} does not know EViT's layers. In optim_wrapper, set "
            "constructor='EViTOptimWrapperConstructor' and "
            'paramwise_cfg=dict(_delete_=True, layer_decay_rate=0.9).'
        )


def choose_constructor(cfg: dict[str, Any]) -> dict[str, Any]:
    """Replace the default constructor where it would silently ignore `layer_decay_rate`."""
    is_default = cfg.get('constructor') in (None, 'DefaultOptimWrapperConstructor')
    if is_default and 'layer_decay_rate' in (cfg.get('paramwise_cfg') or {}):
        return {**cfg, 'constructor': 'EViTOptimWrapperConstructor'}
    return cfg


def fuse_on_cpu(cfg: dict[str, Any]) -> dict[str, Any]:
    """Use torch's fused AdamW on the CPU, where it is four times as fast, unless `cfg` chooses."""
    optimizer = cfg.get('optimizer')
    if not isinstance(optimizer, dict) or get_device() != 'cpu':
        return cfg
    if torch.__version__ < '2.4':  # which has no such kernel, though a dumped config may name it
        return {**cfg, 'optimizer': {**optimizer, 'fused': None}} if optimizer.get('fused') else cfg
    if optimizer.get('type') != 'AdamW' or {'fused', 'foreach', 'differentiable'} & set(optimizer):
        return cfg
    return {**cfg, 'optimizer': {**optimizer, 'fused': True}}


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class EViTOptimWrapperConstructor(DefaultOptimWrapperConstructor):
    """Apply `layer_decay_rate` and `backbone_lr_mult`, and merge groups of equal settings.

    `backbone_lr_mult` exists because a match in `custom_keys` turns off `norm_decay_mult` and
    `bias_decay_mult`. Groups are merged for speed: mmengine makes one for each tensor.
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
            backbone = set(main_backbone(module).module.parameters())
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
        name, backbone, _ = main_backbone(model)
        get_layer_depth = getattr(backbone, 'get_layer_depth', None)
        if get_layer_depth is None:
            raise InputError(
                f'layer_decay_rate needs a backbone with get_layer_depth, which '
                f'{type(backbone).__name__} lacks. Remove it from optim_wrapper.paramwise_cfg.'
            )
        names = {parameter: key for key, parameter in model.named_parameters()}
        for group in groups:
            depth, layers = get_layer_depth(names[group['params'][0]], f'{name}.')
            group['lr'] = group.get('lr', self.base_lr) * rate ** (layers - 1 - depth)
