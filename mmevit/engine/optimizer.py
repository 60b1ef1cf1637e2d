"""Build the optimiser with few parameter groups."""

from typing import Any

from mmengine.optim import DefaultOptimWrapperConstructor, OptimWrapper, OptimWrapperDict
from mmengine.registry import OPTIM_WRAPPER_CONSTRUCTORS
from torch import nn


def each_wrapper(wrapper: OptimWrapper) -> list[OptimWrapper]:
    return list(wrapper.values()) if isinstance(wrapper, OptimWrapperDict) else [wrapper]


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class EViTOptimWrapperConstructor(DefaultOptimWrapperConstructor):
    """Merge the parameters that `paramwise_cfg` gives equal settings.

    mmengine makes a group for each tensor, and torch steps one group at a time.
    """

    def add_params(
        self, params: list[dict], module: nn.Module, prefix: str = '', **options: Any
    ) -> None:
        super().add_params(params, module, prefix, **options)
        if prefix:  # a submodule: merge once, at the top
            return
        merged: dict[str, dict] = {}
        for group in params:
            tensors = group.pop('params')
            merged.setdefault(repr(group), group | {'params': []})['params'] += tensors
        params[:] = merged.values()
