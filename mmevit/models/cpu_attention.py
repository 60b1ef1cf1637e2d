"""Attention in tiles that fit the cache.

torch's fused CPU kernel multiplies through MKL, which is slow in bf16, and on AMD in fp32 too.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..compat.kernels import onednn_linear, softmax_backward
from ..utils.machine import cpu_prefers_onednn

TILE = 2**20  # attention weights in a tile
LARGE = 2**17  # from this many, a head is worth products of its own


def tiled_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """softmax(QK^T / sqrt(D)) V on (B, heads, N, D). The backward pass recomputes each tile."""
    scaled_keys = k * k.shape[-1] ** -0.5
    out = _TiledAttention.apply(*(x.flatten(0, 1).contiguous() for x in (q, scaled_keys, v)))
    return out.view(q.shape)


def _tiles(q: Tensor, k: Tensor) -> Iterator[tuple[slice, slice]]:
    """Several whole heads at a time, or some queries of one head."""
    count, queries, keys = len(q), q.shape[1], k.shape[1]
    rows = min(max(TILE // keys, 1), queries)
    heads = 1 if rows * keys >= LARGE else max(TILE // (rows * keys), 1)
    for head in range(0, count, heads):
        for row in range(0, queries, rows):
            yield slice(head, head + heads), slice(row, row + rows)


def _times(a: Tensor, b: Tensor) -> Tensor:
    """a @ b through oneDNN, which torch itself chooses only for bf16."""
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
