"""EViT, the Eagle Vision Transformer, for mmdet and mmpretrain."""

from . import compat

compat.install()  # first: mmdet cannot be imported without it on mmcv-lite

from . import data, engine  # noqa: E402, F401
from .errors import InputError  # noqa: E402
from .models import EViT, EViT2024  # noqa: E402
from .shipped import config_path  # noqa: E402
from .version import __version__  # noqa: E402

__all__ = ['EViT', 'EViT2024', 'InputError', '__version__', 'config_path']
