"""mmengine 0.10 picks its device once, when it is imported."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

import torch
from mmengine.device import utils

_is_chosen = ContextVar('is_chosen', default=False)


def is_device_chosen() -> bool:
    """Return whether this is inside `running_on`, where the user has chosen the device."""
    return _is_chosen.get()


def set_device(name: str) -> None:
    """Change mmengine's device for the rest of the process."""
    utils.DEVICE = name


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
