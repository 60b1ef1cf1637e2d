"""Fovea attention (Eq. 4-6)."""

from contextlib import ExitStack

import torch.nn.functional as F
from torch import Tensor, nn

from .kernels import attention, is_compiling
from .key_pooling import pooled, pooled_for_any_size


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

    def __init__(
        self, dim: int, heads: int, reduce: nn.Module, max_keys: int | None = None
    ) -> None:
        super().__init__()
        self.heads, self.max_keys = heads, max_keys
        self.kernel = multi_head_attention
        self.reduce = reduce
        self.q = nn.Linear(dim, dim)
        self.k = nn.Linear(dim, dim)
        self.v = nn.Linear(dim, dim)
        self.proj = nn.Linear(dim, dim)

    def attend(self, x: Tensor) -> Tensor:
        """The heads, concatenated (Eq. 5)."""
        reduced = self.reduce(x)
        if self.max_keys and is_compiling():
            return self._attend_at_any_size(x, *pooled_for_any_size(reduced, self.max_keys))
        if self.max_keys:
            reduced = pooled(reduced, self.max_keys)
        return self.kernel(self.q(x), self.k(reduced), self.v(reduced), self.heads)

    def _attend_at_any_size(self, x: Tensor, cells: Tensor, is_used: Tensor) -> Tensor:
        q, k, v = (split_heads(y, self.heads) for y in (self.q(x), self.k(cells), self.v(cells)))
        return merge_heads(F.scaled_dot_product_attention(q, k, v, is_used[None]), like=x)

    def forward(self, x: Tensor) -> Tensor:
        return self.proj(self.attend(x))


def queries_and_keys(
    backbone: nn.Module, images: Tensor
) -> dict[FoveaAttention, tuple[Tensor, Tensor]]:
    """Run the backbone, and keep those of each fovea, as (B, H, W, C)."""
    foveae = [module for module in backbone.modules() if isinstance(module, FoveaAttention)]
    outputs: dict[nn.Module, Tensor] = {}

    def keep(layer: nn.Module, _: object, output: Tensor) -> None:
        outputs[layer] = output

    with ExitStack() as hooks:
        for fovea in foveae:
            hooks.enter_context(fovea.q.register_forward_hook(keep))
            hooks.enter_context(fovea.k.register_forward_hook(keep))
        type(backbone).forward(backbone, images)  # never the compiled one
    return {fovea: (outputs[fovea.q], outputs[fovea.k]) for fovea in foveae}
