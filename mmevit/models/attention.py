"""Fovea attention (Eq. 4-6)."""

from torch import Tensor, nn

from ..accelerate.kernels import attention
from .layers import Linear


def split_heads(x: Tensor, heads: int) -> Tensor:
    """(B, H, W, C) to (B, heads, HW, D), as a view: the fused kernels need only D dense."""
    return x.flatten(1, 2).unflatten(2, (heads, -1)).transpose(1, 2)


def merge_heads(x: Tensor, like: Tensor) -> Tensor:
    """(B, heads, HW, D) to (B, H, W, C)."""
    return x.transpose(1, 2).reshape(like.shape)


def multi_head_attention(q: Tensor, k: Tensor, v: Tensor, heads: int) -> Tensor:
    """softmax(QK^T / sqrt(D)) V in each head."""
    queries, keys, values = (split_heads(x, heads) for x in (q, k, v))
    return merge_heads(attention(queries, keys, values), like=q)


class FoveaAttention(nn.Module):
    """Every position attends to the smaller map that `reduce` makes. SFA and DFA differ in that."""

    def __init__(self, dim: int, heads: int, reduce: nn.Module) -> None:
        super().__init__()
        self.heads = heads
        self.kernel = multi_head_attention
        self.reduce = reduce
        self.q = Linear(dim, dim)
        self.k = Linear(dim, dim)
        self.v = Linear(dim, dim)
        self.proj = Linear(dim, dim)

    def attend(self, x: Tensor) -> Tensor:
        """The heads, concatenated (Eq. 5)."""
        reduced = self.reduce(x)
        return self.kernel(self.q(x), self.k(reduced), self.v(reduced), self.heads)

    def forward(self, x: Tensor) -> Tensor:
        return self.proj(self.attend(x))
