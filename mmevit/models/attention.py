"""Fovea attention (Eq. 4-6)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..compat.kernels import is_counting_flops
from .kernels import Linear, attention, is_compiling
from .key_pooling import pooled, pooled_for_any_size

torch.fx.wrap('pooled')  # its window depends on the input's size, which torch.fx cannot trace


def split_heads(x: Tensor, heads: int) -> Tensor:
    """Return (B, H, W, C) as a (B, heads, HW, D) view."""
    return x.flatten(1, 2).unflatten(2, (heads, -1)).transpose(1, 2)


def merge_heads(x: Tensor, like: Tensor) -> Tensor:
    """Return (B, heads, HW, D) as (B, H, W, C)."""
    return x.transpose(1, 2).reshape(like.shape)


def multi_head_attention(q: Tensor, k: Tensor, v: Tensor, heads: int) -> Tensor:
    """Return softmax(QK^T / sqrt(D)) V of each head (Eq. 5-6), concatenated."""
    queries, keys, values = (split_heads(x, heads) for x in (q, k, v))
    return merge_heads(attention(queries, keys, values), like=q)


class FoveaAttention(nn.Module):
    """Attention from every position to the smaller map that `reduce` makes.

    SFA and DFA are both this class, with different reduction ratios.
    """

    def __init__(
        self, dim: int, heads: int, reduce: nn.Module, max_keys: int | None = None
    ) -> None:
        super().__init__()
        self.heads, self.max_keys = heads, max_keys
        self.attention_fn = multi_head_attention
        self.reduce = reduce
        self.q = Linear(dim, dim)
        self.k = Linear(dim, dim)
        self.v = Linear(dim, dim)
        self.proj = Linear(dim, dim)

    def attend(self, x: Tensor) -> Tensor:
        """Return the concatenated heads, before the output projection."""
        reduced = self.reduce(x)
        is_traced = torch.jit.is_tracing() and not is_counting_flops(self)
        if self.max_keys and (is_compiling() or is_traced):
            return self._attend_at_any_size(x, *pooled_for_any_size(reduced, self.max_keys))
        if self.max_keys:
            reduced = pooled(reduced, self.max_keys)
        return self.attention_fn(self.q(x), self.k(reduced), self.v(reduced), self.heads)

    def _attend_at_any_size(self, x: Tensor, cells: Tensor, is_used: Tensor) -> Tensor:
        q, k, v = (split_heads(y, self.heads) for y in (self.q(x), self.k(cells), self.v(cells)))
        return merge_heads(F.scaled_dot_product_attention(q, k, v, is_used[None]), like=x)

    def forward(self, x: Tensor) -> Tensor:
        return self.proj(self.attend(x))  # Eq. 4
