"""The necks of the classifiers, between the last feature map and the linear head."""

import torch
import torch.nn.functional as F
from mmpretrain.registry import MODELS
from torch import Tensor, nn


@MODELS.register_module()
class EViTNeck(nn.Module):
    """The 1x1 projection of Table 1, then global average pooling."""

    def __init__(self, in_channels: int, out_channels: int = 1280) -> None:
        super().__init__()
        self.proj = nn.Conv2d(in_channels, out_channels, 1, bias=False)
        self.norm = nn.BatchNorm2d(out_channels)

    def forward(self, maps: tuple[Tensor, ...]) -> tuple[Tensor]:
        return (F.gelu(self.norm(self.proj(maps[-1]))).mean((2, 3)),)


@MODELS.register_module()
class EViT2024Neck(nn.Module):
    """Global average pooling, with the scale and shift that the backbone's last LN leaves out."""

    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(in_channels))
        self.bias = nn.Parameter(torch.zeros(in_channels))

    def forward(self, maps: tuple[Tensor, ...]) -> tuple[Tensor]:
        return (maps[-1].mean((2, 3)) * self.weight + self.bias,)
