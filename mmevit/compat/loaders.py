"""Keep a loader's workers alive while the run saves, and no longer (torch 2.1 to 2.14).

Ctrl-C, torchrun and Slurm signal every process of a job. torch's workers die of that, and the
main process then raises wherever it is, even halfway through a save.
"""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from mmengine.runner import Runner

from ..utils.errors import InputError


def protect_workers(loader: Any) -> Any:
    """Make the loader's workers ignore SIGINT and SIGTERM, and return the loader."""
    loader.worker_init_fn = partial(start_worker, loader.worker_init_fn)
    return loader


def start_worker(stock_init: Callable[[int], None] | None, worker_id: int) -> None:
    """A `worker_init_fn` that leaves SIGINT and SIGTERM to the main process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(signal, 'sigwaitinfo'):  # Linux
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
        threading.Thread(target=_obey_only_the_parent, daemon=True).start()
    if stock_init:
        stock_init(worker_id)


def iter_with_signals_blocked(loader: Any) -> Iterator:
    """Return `iter(loader)`, with signals blocked in the workers until `start_worker` runs."""
    is_ours = getattr(loader.worker_init_fn, 'func', None) is start_worker
    if not is_ours or not hasattr(signal, 'sigwaitinfo'):
        return iter(loader)
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        return iter(loader)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def stop_workers(runner: Runner) -> None:
    """Shut down persistent workers, each of which would stall the garbage collector for 5 s."""
    for loop in (runner._train_loop, runner._val_loop, runner._test_loop):
        if iterator := getattr(getattr(loop, 'dataloader', None), '_iterator', None):
            iterator._shutdown_workers()


@contextmanager
def plain_worker_errors() -> Iterator[None]:
    """Strip the traceback that torch puts into the message of a worker's InputError."""
    try:
        yield
    except InputError as error:
        _, found, message = str(error).rpartition(f'{InputError.__module__}.InputError: ')
        if found:
            raise InputError(message.strip()) from None
        raise


def _obey_only_the_parent() -> None:
    # The parent ends its workers with SIGTERM when it exits, and waits for them.
    while signal.sigwaitinfo({signal.SIGTERM}).si_pid != os.getppid():
        pass
    os._exit(0)
