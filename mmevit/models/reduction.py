"""Two ways to reduce the map that gives keys and values: a side n becomes ceil(n / ratio)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .layers import DWConv, PatchConv, chain, mlp, to_nchw, to_nhwc


class TIF(nn.Module):
    """Token Interaction Fusion: halve the map step by step, then fuse all the scales."""

    def __init__(self, dim: int, ratio: int) -> None:
        super().__init__()
        steps = ratio.bit_length() - 1
        self.steps = nn.ModuleList(DWConv(dim, stride=2) for _ in range(steps))
        self.fuse = mlp((steps + 1) * dim, dim, dim)
        self.norm = nn.LayerNorm(dim)

    def forward(self, x: Tensor) -> Tensor:
        scales = []
        for i, step in enumerate(self.steps):
            window = 2 ** (len(self.steps) - i)
            pooled = F.avg_pool2d(to_nchw(x), window, ceil_mode=True, count_include_pad=False)
            scales.append(to_nhwc(pooled))
            x = step(x)
        return self.norm(self.fuse(torch.cat([*scales, x], dim=-1) if scales else x))


def csr(dim: int, ratio: int) -> nn.Module:
    """Convolutional Spatial Reduction, which Table 6 compares with TIF."""
    if ratio == 1:
        return nn.Identity()
    return chain(conv=PatchConv(dim, dim, ratio), norm=nn.LayerNorm(dim))
