"""EViT, the Eagle Vision Transformer, for mmdet and mmpretrain."""

from . import compat

compat.install()  # first: mmdet cannot be imported without it on mmcv-lite

from . import data, engine  # noqa: E402, F401
from .models import EViT  # noqa: E402
from .version import __version__  # noqa: E402

__all__ = ['EViT', '__version__']
