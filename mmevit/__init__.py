"""EViT, the Eagle Vision Transformer, for mmdet and mmpretrain."""

from . import compat
from .config.names import config_path

compat.install(config_path)  # first: mmdet cannot be imported without it on mmcv-lite

from . import data, engine, evaluation  # noqa: F401
from .api.distill import distill
from .api.evaluate import evaluate
from .api.fit import fit
from .api.load import load
from .api.test import test
from .api.train import train
from .models import EViT, EViT2024
from .utils.errors import InputError
from .version import __version__

__all__ = [
    'EViT',
    'EViT2024',
    'InputError',
    '__version__',
    'config_path',
    'distill',
    'evaluate',
    'fit',
    'load',
    'test',
    'train',
]
