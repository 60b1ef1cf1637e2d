"""Work on many files at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from .console import progress

T = TypeVar('T')
R = TypeVar('R')


def map_in_threads(
    function: Callable[[T], R], items: Sequence[T], title: str, threads: int
) -> list[R]:
    """Map with a progress bar. After Ctrl-C or an error, the pending items are cancelled."""
    with ThreadPoolExecutor(threads) as pool:
        try:
            return list(progress(pool.map(function, items), title, len(items)))
        finally:
            pool.shutdown(cancel_futures=True)
