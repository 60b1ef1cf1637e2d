"""Mixed precision: bf16 where the device has it, with boxes kept in fp32."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.device import get_device
from mmengine.optim import AmpOptimWrapper, OptimWrapper
from mmengine.registry import OPTIM_WRAPPERS
from mmengine.utils import apply_to
from torch import nn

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
    """Replace AmpOptimWrapper where it is to run in bf16."""
    if cfg.get('type') != 'AmpOptimWrapper' or dtype_of(cfg) != torch.bfloat16:
        return cfg
    kept = {key: value for key, value in cfg.items() if key not in ('dtype', 'loss_scale')}
    return kept | {'type': 'EViTBf16OptimWrapper'}


def dtype_of(wrapper_cfg: dict[str, Any] | None) -> torch.dtype:
    dtype = (wrapper_cfg or {}).get('dtype') or amp_dtype()
    return getattr(torch, dtype) if isinstance(dtype, str) else dtype


def precision_name(wrapper_cfg: dict[str, Any] | None) -> str:
    return 'bf16' if dtype_of(wrapper_cfg) == torch.bfloat16 else 'fp16'


def is_mixed(wrapper: OptimWrapper) -> bool:
    return isinstance(wrapper, AmpOptimWrapper | EViTBf16OptimWrapper)


@contextmanager
def default_autocast_dtype(dtype: torch.dtype) -> Iterator[None]:
    """mmengine's `fp16=True` loops name no dtype, and so take that of the context around them."""
    if get_device() == 'cuda':
        with torch.autocast('cuda', dtype, enabled=False):
            yield
    else:
        yield


def keep_boxes_in_fp32(model: nn.Module) -> None:
    """Widen what the heads emit and what RoIAlign reads. Decoding, losses and NMS then follow."""
    for head in parts_named(model, 'head').values():
        head.register_forward_hook(_widen_output)
    for extractor in parts_named(model, 'roi_extractor').values():
        extractor.register_forward_pre_hook(_widen_inputs)


def _widen_inputs(module: nn.Module, inputs: Any) -> Any:
    return apply_to(inputs, lambda x: getattr(x, 'dtype', None) in HALF, torch.Tensor.float)


def _widen_output(module: nn.Module, inputs: Any, output: Any) -> Any:
    return _widen_inputs(module, output)
