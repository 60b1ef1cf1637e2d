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
    from .distillation.commands import distill
    from .engine.commands import train
    from .fitting.commands import fit
    from .inference.load import load
    from .report.commands import evaluate, test

_MODULES = dict(
    EViT='.plugin',
    EViT2024='.plugin',
    distill='.distillation.commands',
    evaluate='.report.commands',
    fit='.fitting.commands',
    load='.inference.load',
    test='.report.commands',
    train='.engine.commands',
)


def __getattr__(name: str) -> object:
    """A workflow is imported when it is first used, and a host project pays for none."""
    if name not in _MODULES:
        raise AttributeError(f"module 'mmevit' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
