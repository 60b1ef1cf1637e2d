"""Fovea attention (Eq. 4-6)."""

import torch.nn.functional as F
from torch import Tensor, nn


def multi_head_attention(q: Tensor, k: Tensor, v: Tensor, heads: int) -> Tensor:
    """softmax(QK^T / sqrt(D)) V in each head, fused: the matrix QK^T is never stored."""

    def split(x: Tensor) -> Tensor:  # (B, H, W, C) -> (B, heads, HW, D)
        return x.flatten(1, 2).unflatten(2, (heads, -1)).transpose(1, 2).contiguous()

    out = F.scaled_dot_product_attention(split(q), split(k), split(v))
    return out.transpose(1, 2).reshape(q.shape)  # (B, heads, HW, D) -> (B, H, W, C)


class FoveaAttention(nn.Module):
    """Every position attends to the smaller map that `reduce` makes. SFA and DFA differ in that."""

    def __init__(self, dim: int, heads: int, reduce: nn.Module) -> None:
        super().__init__()
        self.heads = heads
        self.reduce = reduce
        self.q = nn.Linear(dim, dim)
        self.k = nn.Linear(dim, dim)
        self.v = nn.Linear(dim, dim)
        self.proj = nn.Linear(dim, dim)

    def attend(self, x: Tensor) -> Tensor:
        """The heads, concatenated (Eq. 5)."""
        reduced = self.reduce(x)
        return multi_head_attention(self.q(x), self.k(reduced), self.v(reduced), self.heads)

    def forward(self, x: Tensor) -> Tensor:
        return self.proj(self.attend(x))
