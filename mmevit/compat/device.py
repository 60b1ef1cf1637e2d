"""mmengine 0.10 picks its device once, when it is imported."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

import torch
from mmengine.device import utils

_is_chosen = ContextVar('is_chosen', default=False)


def is_device_chosen() -> bool:
    """Whether this is inside `running_on`, so that a CPU is no accident."""
    return _is_chosen.get()


@contextmanager
def running_on(name: str) -> Iterator[None]:
    """Runners that are built inside use this device."""
    device, before = torch.device(name), utils.DEVICE
    utils.DEVICE, token = device.type, _is_chosen.set(True)
    try:
        with torch.cuda.device(device) if device.type == 'cuda' else nullcontext():
            yield
    finally:
        utils.DEVICE = before
        _is_chosen.reset(token)
