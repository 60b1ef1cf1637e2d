"""Turn SIGTERM and Ctrl-C into a request that all ranks act on together."""

import os
import signal
import threading
from types import FrameType
from typing import Any

import torch
from mmengine import dist


class StopRequest:
    """Records the signals that arrive inside its `with` block."""

    def __init__(self, notice: str) -> None:
        self.notice = notice
        self.received = 0
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> 'StopRequest':
        if threading.current_thread() is threading.main_thread():
            stops = (signal.SIGINT, signal.SIGTERM)
            self._handlers = {number: signal.signal(number, self._record) for number in stops}
        return self

    def __exit__(self, *error: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _record(self, number: int, frame: FrameType | None) -> None:
        # A launcher may pass on a signal that its ranks got already, so only a single process
        # takes a second Ctrl-C to mean "now".
        if self.received == number == signal.SIGINT and not dist.is_distributed():
            raise KeyboardInterrupt
        if not self.received:
            os.write(2, f'{self.notice}\n'.encode())
        self.received = number

    def agreed(self) -> int:
        """Return the signal that any rank has received, or 0. Every rank must call this."""
        number = torch.tensor(self.received)
        dist.all_reduce(number, 'max')
        return int(number)
