"""The quickest way to compute a layer on each device. Every way gives the plain result."""

from contextlib import AbstractContextManager, nullcontext

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..compat.autocast import cpu_autocast_is_on
from ..compat.kernels import is_intercepted, without_cudnn_attention
from ..compat.narrow_maps import is_narrow_in_bf16
from ..utils.machine import cpu_has_amx, cpu_has_bf16, cpu_prefers_onednn
from .cpu_attention import LARGE, tiled_attention
from .cpu_linear import LinearsOnOneDNN

FEW_KEYS = 640  # up to here, storing the weights is quicker than computing them twice
VECTOR = 16
is_compiling = getattr(torch.compiler, 'is_compiling', lambda: False)  # torch 2.1 has none


def is_tuned_for_cpu(x: Tensor) -> bool:
    """Compilers, exporters and counters get the plain layers."""
    if isinstance(x, torch.fx.Proxy) or is_compiling() or torch.jit.is_tracing():
        return False
    return x.device.type == 'cpu' and not is_intercepted()


def _is_fp32_for_onednn(x: Tensor) -> bool:
    return x.dtype == torch.float32 and cpu_prefers_onednn() and not cpu_autocast_is_on()


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """softmax(QK^T / sqrt(D)) V on (B, heads, N, D), in memory that grows with N and not N^2."""
    if is_tuned_for_cpu(q):
        is_native_bf16 = q.dtype == torch.bfloat16 and cpu_has_bf16()
        if is_native_bf16 and q.requires_grad and k.shape[2] <= FEW_KEYS:
            return plain_attention(q, k, v)
        if is_native_bf16:
            return padded_attention(q, k, v) if cpu_has_amx() else tiled_attention(q, k, v)
        if _is_fp32_for_onednn(q) and q.shape[2] * k.shape[2] >= LARGE:
            return tiled_attention(q, k, v)
    with without_cudnn_attention() if _is_on_a_gpu(q) else nullcontext():
        return F.scaled_dot_product_attention(q, k, v)


def plain_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Eq. 6 as it is written. The backward pass reuses the matrix of weights."""
    scaled_keys = k * k.shape[-1] ** -0.5
    return (q @ scaled_keys.mT).softmax(-1) @ v


def padded_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """torch's fused kernel, which on AMX takes half the time if the keys fill whole vectors."""
    count = k.shape[2]
    if not (extra := -count % VECTOR):
        return F.scaled_dot_product_attention(q, k, v)
    k, v = F.pad(k, (0, 0, 0, extra)), F.pad(v, (0, 0, 0, extra))
    is_key = torch.arange(count + extra) < count
    return F.scaled_dot_product_attention(q, k, v, is_key[None])


def _is_on_a_gpu(x: Tensor) -> bool:
    return not isinstance(x, torch.fx.Proxy) and x.is_cuda


def quickest_linears(x: Tensor) -> AbstractContextManager:
    """A context and not a layer of ours, since quantizers know only the plain `nn.Linear`."""
    return LinearsOnOneDNN() if is_tuned_for_cpu(x) and _is_fp32_for_onednn(x) else nullcontext()


def convolve(conv: nn.Conv2d, x: Tensor) -> Tensor:
    """What `conv` computes on (B, C, H, W)."""
    is_strided_depthwise = conv.groups > 1 and conv.stride != (1, 1)
    # oneDNN has no bf16 kernel for its input's gradient, which is then 30 times slower.
    is_slow = is_strided_depthwise and is_tuned_for_cpu(x) and x.requires_grad
    if is_slow or is_narrow_in_bf16(conv, x):
        with torch.autocast('cpu', enabled=False):
            return nn.Conv2d.forward(conv, x.to(conv.weight.dtype))
    return nn.Conv2d.forward(conv, x)
