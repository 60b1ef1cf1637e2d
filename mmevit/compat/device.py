"""mmengine 0.10 picks its device once, when it is imported."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
from mmengine.device import utils


@contextmanager
def running_on(name: str) -> Iterator[None]:
    """Runners that are built inside use this device."""
    device, before = torch.device(name), utils.DEVICE
    utils.DEVICE = device.type
    try:
        with torch.cuda.device(device) if device.type == 'cuda' else nullcontext():
            yield
    finally:
        utils.DEVICE = before
