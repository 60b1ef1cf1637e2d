"""EViT, the Eagle Vision Transformer, for mmdet and mmpretrain."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from .config.names import config_path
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

# The `mmevit` command imports the plugin once it needs torch, so that its help comes at once.
if TYPE_CHECKING or not getattr(sys.modules.get('mmevit_command'), 'is_running', False):
    from .plugin import EViT, EViT2024

if TYPE_CHECKING:
    from .toolkit.distill.commands import distill
    from .toolkit.evaluate.commands import evaluate, test
    from .toolkit.fit.commands import fit
    from .toolkit.inference.load import load
    from .toolkit.train.commands import train

_MODULES = dict(
    EViT='.plugin',
    EViT2024='.plugin',
    distill='.toolkit.distill.commands',
    evaluate='.toolkit.evaluate.commands',
    fit='.toolkit.fit.commands',
    load='.toolkit.inference.load',
    test='.toolkit.evaluate.commands',
    train='.toolkit.train.commands',
)


def __getattr__(name: str) -> object:
    """A workflow is imported when it is first used, and a host project pays for none."""
    if name not in _MODULES:
        raise AttributeError(f"module 'mmevit' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
