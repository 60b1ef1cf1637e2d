"""The quickest way to compute a layer on each device. Every way gives the plain result."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .cpu_attention import tiled_attention
from .device import cpu_has_bf16

is_compiling = getattr(torch.compiler, 'is_compiling', lambda: False)  # torch 2.1 has none

_tuned = ContextVar('tuned', default=True)


@contextmanager
def plain_kernels() -> Iterator[None]:
    """Turn the tuning off, so that a count of operations is the architecture's own."""
    token = _tuned.set(False)
    try:
        yield
    finally:
        _tuned.reset(token)


def is_tuned_for_cpu(x: Tensor) -> bool:
    """Compilers and exporters get the plain layers, and do their own tuning."""
    if x.device.type != 'cpu' or is_compiling() or torch.jit.is_tracing():
        return False
    return _tuned.get()


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """softmax(QK^T / sqrt(D)) V on (B, heads, N, D), without storing the matrix QK^T."""
    if is_tuned_for_cpu(q) and q.dtype == torch.bfloat16 and cpu_has_bf16():
        return tiled_attention(q, k, v)
    return F.scaled_dot_product_attention(q, k, v)


def convolve(conv: nn.Conv2d, x: Tensor) -> Tensor:
    """What `conv` computes on (B, C, H, W)."""
    settings: Any = (conv.stride, conv.padding, conv.dilation, conv.groups)
    is_strided_depthwise = conv.groups > 1 and conv.stride != (1, 1)
    if is_strided_depthwise and x.requires_grad and is_tuned_for_cpu(x):
        # oneDNN has no bf16 kernel for its input's gradient, which is then 30 times slower.
        with torch.autocast('cpu', enabled=False):
            return F.conv2d(x.to(conv.weight.dtype), conv.weight, conv.bias, *settings)
    return F.conv2d(x, conv.weight, conv.bias, *settings)
