"""The fastest kernel for each layer on each device. All agree with torch's own, within rounding."""

from contextlib import nullcontext
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...compat.autocast import cpu_autocast_is_on
from ...compat.kernels import is_intercepted, without_cudnn_attention
from ...compat.narrow_maps import is_narrow_in_bf16
from ...utils.machine import cpu_has_amx, cpu_has_bf16, cpu_prefers_onednn
from .cpu_attention import (
    LARGE_HEAD,
    padded_attention,
    plain_attention,
    split_attention,
    tiled_attention,
)
from .cpu_linear import LARGE_PRODUCT, OneDNNLinear

FEW_KEYS = 640  # up to here, storing the attention weights is faster than computing them twice
is_compiling = getattr(torch.compiler, 'is_compiling', lambda: False)  # torch 2.1 has none


def Linear(in_features: int, out_features: int) -> nn.Linear:
    """Return an `nn.Linear`, which runs through oneDNN on the CPUs where that is faster.

    It is not a subclass, because torch's quantizers skip those.
    """
    layer = nn.Linear(in_features, out_features)
    # The replicas that DataParallel makes for GPUs would all call this one layer's `forward`.
    if cpu_prefers_onednn() and not torch.cuda.is_available():
        layer.forward = partial(_onednn_forward, layer)  # type: ignore[method-assign]
    return layer


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Return softmax(QK^T / sqrt(D)) V for (B, heads, N, D), in memory that is linear in N."""
    if is_tuned_for_cpu(q):
        is_native_bf16 = q.dtype == torch.bfloat16 and cpu_has_bf16()
        if is_native_bf16 and q.requires_grad and k.shape[2] <= FEW_KEYS:
            return plain_attention(q, k, v)
        if is_native_bf16:
            return padded_attention(q, k, v) if cpu_has_amx() else tiled_attention(q, k, v)
        if _is_fp32_for_onednn(q) and q.shape[2] * k.shape[2] >= LARGE_HEAD:
            return tiled_attention(q, k, v)
        if q.requires_grad:
            return split_attention(q, k, v, torch.get_num_threads())
    with without_cudnn_attention() if _is_on_a_gpu(q) else nullcontext():
        return F.scaled_dot_product_attention(q, k, v)


def convolve(conv: nn.Conv2d, x: Tensor) -> Tensor:
    """Apply `conv` to (B, C, H, W), in fp32 where the CPU's bf16 kernel is slow or wrong."""
    is_strided_depthwise = conv.groups > 1 and conv.stride != (1, 1)
    # oneDNN has no bf16 kernel for its input's gradient, which is then 30 times slower.
    is_slow = is_strided_depthwise and is_tuned_for_cpu(x) and x.requires_grad
    if is_slow or is_narrow_in_bf16(conv, x):
        with torch.autocast('cpu', enabled=False):
            return nn.Conv2d.forward(conv, x.to(conv.weight.dtype))
    return nn.Conv2d.forward(conv, x)


def add_convolution(conv: nn.Conv2d, x: Tensor) -> Tensor:
    """Return x + conv(x) for a depthwise 3x3 convolution of (B, C, H, W).

    On a CPU that is one convolution, with 1 added to the center of each kernel. In half precision
    that sum would round small weights away.
    """
    if is_tuned_for_cpu(x) and _runs_in_fp32(x):
        identity = F.pad(x.new_ones(1, 1), (1, 1, 1, 1))
        return F.conv2d(x, conv.weight + identity, conv.bias, padding=1, groups=conv.groups)
    return x + convolve(conv, x)


def is_tuned_for_cpu(x: Tensor) -> bool:
    """Return whether to use a CPU kernel. Compilers, tracers and FLOP counters get torch's own."""
    if isinstance(x, torch.fx.Proxy) or is_compiling() or torch.jit.is_tracing():
        return False
    return x.device.type == 'cpu' and not is_intercepted()


def _onednn_forward(layer: nn.Linear, x: Tensor) -> Tensor:
    is_suited = is_tuned_for_cpu(x) and _is_fp32_for_onednn(x)
    if is_suited and x.numel() * layer.out_features >= LARGE_PRODUCT:
        return OneDNNLinear.apply(x, layer.weight, layer.bias)
    return F.linear(x, layer.weight, layer.bias)


def _is_fp32_for_onednn(x: Tensor) -> bool:
    return cpu_prefers_onednn() and _runs_in_fp32(x)


def _runs_in_fp32(x: Tensor) -> bool:
    return x.dtype == torch.float32 and not cpu_autocast_is_on()


def _is_on_a_gpu(x: Tensor) -> bool:
    return not isinstance(x, torch.fx.Proxy) and x.is_cuda
