"""A `pickle_module` for `torch.load` that builds data and never runs code from the file.

`weights_only=True` refuses mmengine's checkpoints, and torch 2.1 has no way to extend it. One
allow-list serves every torch, and files written under numpy 1 and numpy 2.
"""

import argparse
import codecs
import collections
import datetime
import decimal
import fractions
import pathlib
import pickle
import types
from typing import IO, Any

import numpy as np
import torch
from mmengine.config import ConfigDict
from mmengine.logging import HistoryBuffer
from mmengine.optim.scheduler.param_scheduler import OneCycleParamScheduler
from torch._weights_only_unpickler import _get_allowed_globals
from torch.torch_version import TorchVersion


class ForbiddenObject(pickle.UnpicklingError):
    """The file asks for something that is not plain data."""


# Methods that mmengine pickles as calls of getattr.
METHODS: dict[type, tuple[str, ...]] = {
    HistoryBuffer: ('min', 'max', 'mean', 'current'),
    OneCycleParamScheduler: ('_annealing_cos', '_annealing_linear'),
}


def _method(owner: Any, name: str) -> object:
    if isinstance(owner, type) and name in METHODS.get(owner, ()):
        return getattr(owner, name)
    raise ForbiddenObject(f'getattr(..., {name!r})')


def _dtype(code: str, *flags: bool) -> np.dtype:
    dtype = np.dtype(code).newbyteorder('=')  # a copy, as unpickling then sets its state
    if dtype.hasobject:
        raise ForbiddenObject('a numpy array of Python objects')
    return dtype


def _empty_array(*args: object) -> np.ndarray:
    return np.empty(0)  # unpickling then sets its shape, type and contents


def _scalar(dtype: np.dtype, data: bytes) -> np.generic:
    return np.frombuffer(data, dtype)[0]


PLAIN_TYPES = (
    *(bool, bytearray, bytes, complex, dict, float, frozenset, int, list, range, set, slice, str),
    *(tuple, argparse.Namespace, types.SimpleNamespace, decimal.Decimal, fractions.Fraction),
    *(collections.Counter, collections.OrderedDict, collections.defaultdict, collections.deque),
    *(datetime.date, datetime.datetime, datetime.time, datetime.timedelta, datetime.timezone),
    *(TorchVersion, OneCycleParamScheduler),
)
ALLOWED: dict[str, object] = {
    **_get_allowed_globals(),  # all that `weights_only` takes
    **{f'{kind.__module__}.{kind.__name__}': kind for kind in PLAIN_TYPES},
    '_codecs.encode': lambda text, _: codecs.encode(text, 'latin1'),  # protocol 2's bytes
    'builtins.getattr': _method,
    'builtins.long': int,
    'builtins.unicode': str,
    'builtins.xrange': range,
    'mmengine.config.config.ConfigDict': ConfigDict,
    'mmengine.logging.history_buffer.HistoryBuffer': HistoryBuffer,
    'numpy.dtype': _dtype,
    'numpy.ndarray': None,  # only ever an argument of _reconstruct
    'numpy.core.multiarray._reconstruct': _empty_array,
    'numpy.core.multiarray.scalar': _scalar,
    'pathlib.PosixPath': pathlib.PurePosixPath,
    'pathlib.PurePosixPath': pathlib.PurePosixPath,
    'pathlib.WindowsPath': pathlib.PureWindowsPath,
    'torch.Size': torch.Size,
    'torch.device': torch.device,
    **{str(t): t for t in vars(torch).values() if type(t) is torch.dtype},
}


class Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        given = f'{module}.{name}'
        module = module.replace('__builtin__', 'builtins').replace('numpy._core', 'numpy.core')
        module = module.removesuffix('._local')  # Python 3.13's pathlib
        if f'{module}.{name}' in ALLOWED:
            return ALLOWED[f'{module}.{name}']
        if given in (chosen := _allowed_by_the_user()):
            return chosen[given]
        raise ForbiddenObject(f'{module}.{name}')


def _allowed_by_the_user() -> dict[str, Any]:
    """Through `torch.serialization.add_safe_globals`, which torch 2.1 lacks."""
    return getattr(torch._weights_only_unpickler, '_get_user_allowed_globals', dict)()


def load(file: IO[bytes], **options: Any) -> Any:
    return Unpickler(file, **options).load()
