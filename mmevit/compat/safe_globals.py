"""From torch 2.6 on, `torch.load` refuses mmengine 0.10's checkpoints for their logged values.

Putting those few classes on torch's own list lets mmdet's scripts and inferencers open ours.
"""

import builtins
import pickle
from importlib import import_module
from typing import Any

import numpy as np
import torch

from .safe_pickle import METHODS


def _getattr(owner: Any, name: str) -> object:
    """mmengine pickles some methods as calls of getattr. A host may have allowed every call."""
    is_method = isinstance(owner, type) and name in METHODS.get(owner, ())
    if not is_method and builtins.getattr not in torch.serialization.get_safe_globals():
        raise pickle.UnpicklingError(f'Weights only load failed: getattr(..., {name!r}).')
    return getattr(owner, name)


def install() -> None:
    if torch.__version__ < '2.6':
        return
    arrays = import_module('numpy._core.multiarray')
    functions = [
        (getattr(arrays, name), f'numpy.{core}.multiarray.{name}')
        for core in ('core', '_core')  # as numpy 1 and numpy 2 write them
        for name in ('_reconstruct', 'scalar')
    ]
    numbers = [type(np.dtype(name)) for name in ('float32', 'float64', 'int32', 'int64')]
    allowed: list[Any] = [*METHODS, np.ndarray, np.dtype, *numbers]
    torch.serialization.add_safe_globals([*allowed, *functions, (_getattr, 'builtins.getattr')])
