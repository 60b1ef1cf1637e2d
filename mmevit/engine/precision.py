"""Mixed precision: bf16 where the device has it, with boxes kept in fp32."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import MethodType
from typing import Any

import torch
from mmengine.device import get_device
from mmengine.optim import AmpOptimWrapper, OptimWrapper
from mmengine.registry import OPTIM_WRAPPERS
from mmengine.utils import apply_to
from torch import nn

from ..compat import autocast
from ..compat.narrow_maps import guard_strided_convolutions
from ..utils.modules import parts_named

HALF = (torch.float16, torch.bfloat16)


def amp_dtype() -> torch.dtype:
    device = get_device()
    # Before compute capability 8, CUDA only emulates bf16.
    has_bf16 = device == 'cpu' or (device == 'cuda' and torch.cuda.get_device_capability()[0] >= 8)
    return torch.bfloat16 if has_bf16 else torch.float16


@OPTIM_WRAPPERS.register_module()
class EViTBf16OptimWrapper(OptimWrapper):
    """AmpOptimWrapper without the loss scaler, which bf16 does not need and the CPU lacks."""

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast(get_device(), torch.bfloat16):
            yield


def choose_wrapper(cfg: dict[str, Any]) -> dict[str, Any]:
    """Return the config with the mixed precision wrapper that suits this device."""
    is_fp16_gpu = get_device() == 'cuda' and amp_dtype() == torch.float16
    if cfg.get('type') == 'EViTBf16OptimWrapper' and is_fp16_gpu:  # dumped on a newer GPU
        return {**cfg, 'type': 'AmpOptimWrapper'}
    if cfg.get('type') != 'AmpOptimWrapper' or dtype_of(cfg) != torch.bfloat16:
        return cfg
    kept = {key: value for key, value in cfg.items() if key not in ('dtype', 'loss_scale')}
    return kept | {'type': 'EViTBf16OptimWrapper'}


def dtype_of(wrapper_cfg: dict[str, Any] | None) -> torch.dtype:
    dtype = (wrapper_cfg or {}).get('dtype') or amp_dtype()
    return getattr(torch, dtype) if isinstance(dtype, str) else dtype


def is_mixed(wrapper: OptimWrapper) -> bool:
    return isinstance(wrapper, AmpOptimWrapper | EViTBf16OptimWrapper)


@contextmanager
def default_autocast_dtype(dtype: torch.dtype) -> Iterator[None]:
    """Set CUDA's default autocast dtype, which mmengine's `fp16=True` loops use."""
    # Not an outer autocast: inside one, torch keeps its casts of weights that EMA has swapped.
    before = autocast.swap_cuda_dtype(dtype)
    try:
        yield
    finally:
        autocast.swap_cuda_dtype(before)


def keep_boxes_in_fp32(model: nn.Module) -> None:
    """Cast the heads' outputs to fp32, so that box decoding, losses and NMS run in fp32."""
    guard_strided_convolutions(model)
    for head in parts_named(model, 'head').values():
        head.register_forward_hook(_output_as_fp32)
    for extractor in parts_named(model, 'roi_extractor').values():
        extractor.register_forward_pre_hook(_inputs_as_fp32)
    for module in model.modules():
        # mmcv's operators have no bf16 kernels, and GFL's Integral decodes boxes by a matmul.
        kinds = type(module).__mro__
        if any(k.__module__.startswith('mmcv.ops.') or k.__name__ == 'Integral' for k in kinds):
            module.forward = MethodType(_forward_in_fp32, module)


def _forward_in_fp32(module: nn.Module, *args: Any, **options: Any) -> Any:
    with torch.autocast(get_device(), enabled=False):
        return type(module).forward(module, *_as_fp32(args), **_as_fp32(options))


def _as_fp32(values: Any) -> Any:
    return apply_to(values, lambda x: getattr(x, 'dtype', None) in HALF, torch.Tensor.float)


def _inputs_as_fp32(module: nn.Module, inputs: Any) -> Any:
    return _as_fp32(inputs)


def _output_as_fp32(module: nn.Module, inputs: Any, output: Any) -> Any:
    return _as_fp32(output)
