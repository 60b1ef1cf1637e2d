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


if TYPE_CHECKING or not _is_the_command():
    from .api.public import EViT, EViT2024, distill, evaluate, fit, load, test, train
else:
    # The command imports the rest once it needs torch, so that its help comes at once.
    def __getattr__(name: str) -> object:
        if name in __all__:
            return getattr(import_module('mmevit.api.public'), name)
        raise AttributeError(f"module 'mmevit' has no attribute {name!r}")
