"""On a CPU, a strided bf16 convolution of a 1-pixel-wide map gives a wrong weight gradient.

Part of it is uninitialized memory (torch 2.14 with oneDNN), so such maps are convolved in fp32.
"""

from types import MethodType

import torch
from torch import Tensor, nn

from .autocast import cpu_autocast_is_on


def is_narrow_in_bf16(conv: nn.Conv2d, x: Tensor) -> bool:
    """Return whether `conv` would hit the bug on `x`, of shape (B, C, H, W)."""
    if max(conv.stride) == 1 or not cpu_autocast_is_on() or not torch.is_grad_enabled():
        return False
    return x.device.type == 'cpu' and min(x.shape[2:]) <= max(conv.stride)


def guard_strided_convolutions(model: nn.Module) -> None:
    """Protect those of the neck and the heads. EViT protects its own, under any runner."""
    for module in model.modules():
        is_ours = type(module).__module__.startswith('mmevit.')
        if isinstance(module, nn.Conv2d) and max(module.stride) > 1 and not is_ours:
            module.forward = MethodType(_forward, module)  # type: ignore[method-assign]


def _forward(conv: nn.Conv2d, x: Tensor) -> Tensor:
    if not is_narrow_in_bf16(conv, x):
        return type(conv).forward(conv, x)
    with torch.autocast('cpu', enabled=False):
        return type(conv).forward(conv, x.to(conv.weight.dtype))
