"""EViT, the Eagle Vision Transformer, for mmdet and mmpretrain."""

import sys
from importlib import import_module
from pathlib import Path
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


def _is_the_command() -> bool:
    """Whether this process is `mmevit` or `python -m mmevit`. Workers that it spawns are not."""
    program = ''.join(sys.orig_argv[-len(sys.argv) :][:1])  # after the interpreter's own options
    return Path(program).stem == 'mmevit' and Path(sys.argv[0]).stem in ('-m', 'mmevit')


def __getattr__(name: str) -> object:
    """A workflow is imported when it is first used, and a host project pays for none."""
    if name not in __all__:
        raise AttributeError(f"module 'mmevit' has no attribute {name!r}")
    plugin = import_module('mmevit.plugin')
    return getattr(plugin if hasattr(plugin, name) else import_module(f'mmevit.api.{name}'), name)


if TYPE_CHECKING:
    from .api.distill import distill
    from .api.evaluate import evaluate
    from .api.fit import fit
    from .api.load import load
    from .api.test import test
    from .api.train import train

# The command imports the plugin once it needs torch, so that its help comes at once.
if TYPE_CHECKING or not _is_the_command():
    from .plugin import EViT, EViT2024
