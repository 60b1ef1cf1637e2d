"""The networks. Between the stem and the outputs, every tensor is (B, H, W, C)."""

from .evit import EViT

__all__ = ['EViT']
