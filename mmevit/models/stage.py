"""A stage of the backbone, and its gradient checkpointing."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.utils.checkpoint import checkpoint

from .kernels import is_compiling


class Stage(nn.Module):
    """Halve the resolution, then run the blocks."""

    def __init__(self, embed: nn.Conv2d, blocks: Iterable[nn.Module], with_cp: bool) -> None:
        super().__init__()
        self.embed = embed
        self.norm = nn.LayerNorm(embed.out_channels)
        self.blocks = nn.ModuleList(blocks)
        self.with_cp = with_cp

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(self.embed(x))
        for block in self.blocks:
            x = _checkpointed(block, x) if self.with_cp and torch.is_grad_enabled() else block(x)
        return x


def _checkpointed(block: nn.Module, x: Tensor) -> Tensor:
    if is_compiling():  # a compiled graph updates its buffers once anyway
        return checkpoint(block, x, use_reentrant=False)
    # The reentrant form breaks under DDP, and drops gradients after a frozen stage.
    return checkpoint(
        block, x, use_reentrant=False, context_fn=lambda: (nullcontext(), _statistics_frozen(block))
    )


@contextmanager
def _statistics_frozen(block: nn.Module) -> Iterator[None]:
    """Keep BatchNorm from counting a batch again when the backward pass recomputes it."""
    norms = [m for m in block.modules() if isinstance(m, _BatchNorm)]
    before = [(norm.momentum, norm.num_batches_tracked) for norm in norms]
    for norm in norms:
        norm.momentum = 0.0
        if norm.num_batches_tracked is not None:
            norm.num_batches_tracked = norm.num_batches_tracked.clone()
    try:
        yield
    finally:
        for norm, state in zip(norms, before, strict=True):
            norm.momentum, norm.num_batches_tracked = state
