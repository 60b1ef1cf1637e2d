"""Work on many files at once."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import get_native_id
from typing import TypeVar

from .console import progress

T = TypeVar('T')
R = TypeVar('R')


def map_in_threads(
    function: Callable[[T], R], items: Sequence[T], title: str, threads: int
) -> list[R]:
    """Map with a progress bar. After Ctrl-C or an error, the pending items are cancelled."""
    ids: list[int] = []
    with ThreadPoolExecutor(threads, initializer=lambda: ids.append(get_native_id())) as pool:
        try:
            return list(progress(pool.map(function, items), title, len(items)))
        finally:
            pool.shutdown(cancel_futures=True)
            _wait_until_gone(ids)


def _wait_until_gone(thread_ids: Sequence[int]) -> None:
    """Wait for Linux to end threads that Python has joined.

    They still free OpenCV's thread-local data, under a lock. A data loader worker that is forked
    at that moment inherits the lock, and hangs at its first image.
    """
    while any(os.path.exists(f'/proc/self/task/{number}') for number in thread_ids):
        time.sleep(0.001)
