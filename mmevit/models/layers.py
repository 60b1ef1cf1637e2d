"""Small layers for (B, H, W, C) tensors. A 1x1 convolution is a `Linear`."""

from collections import OrderedDict

import torch.nn.functional as F
from torch import Tensor, nn

from .kernels import Linear, add_convolution, convolve


def to_nchw(x: Tensor) -> Tensor:
    """Return (B, H, W, C) as a (B, C, H, W) view, whose memory stays channels-last."""
    return x.permute(0, 3, 1, 2)


def to_nhwc(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1)


class Conv(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        return to_nhwc(convolve(self, to_nchw(x)))


class DWConv(Conv):
    """Depthwise 3x3 convolution."""

    def __init__(self, dim: int, stride: int = 1) -> None:
        super().__init__(dim, dim, 3, stride, padding=1, groups=dim)


class ResidualDWConv(DWConv):
    """x + DWConv(x), as in Eq. 1 and Eq. 7."""

    def forward(self, x: Tensor) -> Tensor:
        return to_nhwc(add_convolution(self, to_nchw(x)))


class PatchConv(Conv):
    """Convolution over disjoint square patches, zero-padded so that no pixel is dropped."""

    def __init__(self, in_dim: int, dim: int, size: int, groups: int = 1) -> None:
        super().__init__(in_dim, dim, size, stride=size, groups=groups)

    def forward(self, x: Tensor) -> Tensor:
        extra = self.stride[0] - 1  # completes a partial patch, and never makes a new one
        return super().forward(F.pad(x, (0, 0, 0, extra, 0, extra)))


class OutputNorm(nn.LayerNorm):
    """A LayerNorm without parameters that returns (B, C, H, W), as necks and Grad-CAM expect."""

    def __init__(self, dim: int, eps: float) -> None:
        super().__init__(dim, eps, elementwise_affine=False)

    def forward(self, x: Tensor) -> Tensor:
        # Necks keep their input's memory layout, and mmcv's RoIAlign misreads channels-last.
        return to_nchw(super().forward(x)).contiguous()


def chain(**layers: nn.Module) -> nn.Sequential:
    """Return an `nn.Sequential` with named layers."""
    return nn.Sequential(OrderedDict(layers))


def mlp(in_dim: int, hidden_dim: int, dim: int) -> nn.Sequential:
    return chain(fc1=Linear(in_dim, hidden_dim), act=nn.GELU(), fc2=Linear(hidden_dim, dim))
