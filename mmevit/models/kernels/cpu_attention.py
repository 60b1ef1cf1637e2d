"""Attention kernels for the CPU. Each returns softmax(QK^T / sqrt(D)) V for (B, heads, N, D).

torch's fused CPU kernel multiplies through MKL, which is slow in bf16, and on AMD in fp32 too.
"""

import math
from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from ...compat.kernels import onednn_linear, softmax_backward
from ...utils.machine import cpu_prefers_onednn

TILE = 2**20  # attention weights in a tile
LARGE_HEAD = 2**17  # attention weights from which a head gets matrix products of its own
VECTOR = 16


def plain_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Compute Eq. 6 as it is written. The backward pass reuses the attention weights."""
    scaled_keys = k * k.shape[-1] ** -0.5
    return (q @ scaled_keys.mT).softmax(-1) @ v


def padded_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Call torch's fused kernel with the keys padded to whole vectors, which suits AMX."""
    count = k.shape[2]
    if not (extra := -count % VECTOR):
        return F.scaled_dot_product_attention(q, k, v)
    k, v = F.pad(k, (0, 0, 0, extra)), F.pad(v, (0, 0, 0, extra))
    is_key = torch.arange(count + extra) < count
    return F.scaled_dot_product_attention(q, k, v, is_key[None])


def split_attention(q: Tensor, k: Tensor, v: Tensor, threads: int) -> Tensor:
    """Call torch's fused kernel with each head's queries split into groups, one for each thread.

    Its backward pass gives a thread a whole head, and the first stage has only one head.
    """
    batch, heads, count, _ = q.shape
    groups = math.gcd(count, max(threads // max(batch * heads, 1), 1))
    if groups == 1:
        return F.scaled_dot_product_attention(q, k, v)
    queries = q.flatten(0, 1).unflatten(1, (groups, -1))
    keys, values = (x.flatten(0, 1)[:, None].expand(-1, groups, -1, -1) for x in (k, v))
    return F.scaled_dot_product_attention(queries, keys, values).reshape(q.shape)


def tiled_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Work in tiles that fit the cache. The backward pass recomputes each tile."""
    scaled_keys = k * k.shape[-1] ** -0.5
    out = _TiledAttention.apply(*(x.flatten(0, 1).contiguous() for x in (q, scaled_keys, v)))
    return out.view(q.shape)


def _tiles(q: Tensor, k: Tensor) -> Iterator[tuple[slice, slice]]:
    """Yield the heads and queries of each tile: several whole heads, or a part of one."""
    count, queries, keys = len(q), q.shape[1], k.shape[1]
    rows = min(max(TILE // keys, 1), queries)
    heads = 1 if rows * keys >= LARGE_HEAD else max(TILE // (rows * keys), 1)
    for head in range(0, count, heads):
        for row in range(0, queries, rows):
            yield slice(head, head + heads), slice(row, row + rows)


def _times(a: Tensor, b: Tensor) -> Tensor:
    """Return a @ b through oneDNN, which torch itself chooses only for bf16."""
    if a.dtype == torch.float32 and len(a) == 1 and cpu_prefers_onednn():
        return onednn_linear(a[0], b[0].T)[None]
    return a @ b


class _TiledAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        out, keys = torch.empty_like(q), k.mT.contiguous()
        for heads, rows in _tiles(q, k):
            weights = _times(q[heads, rows], keys[heads]).softmax(-1)
            out[heads, rows] = _times(weights, v[heads])
        ctx.save_for_backward(q, k, v)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        q, k, v = ctx.saved_tensors
        keys, values, grad = k.mT.contiguous(), v.mT.contiguous(), grad.contiguous()
        grad_q = torch.empty_like(q)
        grad_k, grad_v = (torch.zeros_like(keys, dtype=torch.float32) for _ in range(2))
        for heads, rows in _tiles(q, k):
            weights = _times(q[heads, rows], keys[heads]).softmax(-1)
            grad_logits = softmax_backward(_times(grad[heads, rows], values[heads]), weights)
            grad_q[heads, rows] = _times(grad_logits, k[heads])
            grad_k[heads] += _times(q[heads, rows].mT, grad_logits)
            grad_v[heads] += _times(grad[heads, rows].mT, weights)
        return grad_q, grad_k.mT.to(k.dtype), grad_v.mT.to(v.dtype)
