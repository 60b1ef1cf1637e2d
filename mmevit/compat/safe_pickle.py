"""A `pickle_module` for `torch.load` that builds data and never runs code from the file.

`weights_only=True` refuses mmengine's checkpoints, and torch 2.1 has no way to extend it. One
allow-list serves every torch, and files written under numpy 1 and numpy 2.
"""

import argparse
import codecs
import collections
import pathlib
import pickle
from typing import IO, Any

import numpy as np
import torch
from mmengine.config import ConfigDict
from mmengine.logging import HistoryBuffer


class ForbiddenObject(pickle.UnpicklingError):
    """The file asks for something that is not plain data."""


def _statistic(owner: object, name: str) -> object:
    # A HistoryBuffer pickles its four methods as calls of getattr.
    if owner is HistoryBuffer and name in ('min', 'max', 'mean', 'current'):
        return getattr(owner, name)
    raise ForbiddenObject(f'getattr(..., {name!r})')


def _dtype(code: str, *flags: bool) -> np.dtype:
    dtype = np.dtype(code).newbyteorder('=')  # a copy, as the file goes on to set its state
    if dtype.hasobject:
        raise ForbiddenObject('a numpy array of Python objects')
    return dtype


def _empty_array(*args: object) -> np.ndarray:
    return np.empty(0)  # the file goes on to set its shape, type and contents


def _scalar(dtype: np.dtype, data: bytes) -> np.generic:
    return np.frombuffer(data, dtype)[0]


ALLOWED: dict[str, object] = {
    '_codecs.encode': lambda text, _: codecs.encode(text, 'latin1'),  # protocol 2's bytes
    'argparse.Namespace': argparse.Namespace,
    'builtins.getattr': _statistic,
    **{f'builtins.{t.__name__}': t for t in (bytes, complex, dict, int, list, set, slice, tuple)},
    'builtins.long': int,
    'collections.Counter': collections.Counter,
    'collections.OrderedDict': collections.OrderedDict,
    'collections.defaultdict': collections.defaultdict,
    'mmengine.config.config.ConfigDict': ConfigDict,
    'mmengine.logging.history_buffer.HistoryBuffer': HistoryBuffer,
    'numpy.dtype': _dtype,
    'numpy.ndarray': None,  # only ever an argument of _reconstruct
    'numpy.core.multiarray._reconstruct': _empty_array,
    'numpy.core.multiarray.scalar': _scalar,
    'pathlib.PosixPath': pathlib.PurePosixPath,
    'torch.Size': torch.Size,
    'torch.device': torch.device,
    'torch._utils._rebuild_parameter': torch._utils._rebuild_parameter,
    'torch._utils._rebuild_tensor_v2': torch._utils._rebuild_tensor_v2,
    **{str(t): t for t in vars(torch).values() if type(t) is torch.dtype},
}


class Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module = module.replace('__builtin__', 'builtins').replace('numpy._core', 'numpy.core')
        if f'{module}.{name}' not in ALLOWED:
            raise ForbiddenObject(f'{module}.{name}')
        return ALLOWED[f'{module}.{name}']


def load(file: IO[bytes], **options: Any) -> Any:
    return Unpickler(file, **options).load()
