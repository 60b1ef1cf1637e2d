"""The networks. Between the stem and the outputs, every tensor is (B, H, W, C)."""

from . import distiller, necks, timm_backbone  # noqa: F401
from .evit import EViT
from .evit2024 import EViT2024

__all__ = ['EViT', 'EViT2024']
