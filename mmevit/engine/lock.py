"""Keep two live runs out of one folder, where each would delete the other's checkpoints."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from mmengine import dist

from ..utils.console import warn
from ..utils.errors import InputError

PATIENCE = 6  # seconds: the loader's workers outlive a killed run by up to 5, and share its lock


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system holds the lock, so it ends with the process, however that ends."""
    lock = FileLock(folder / '.lock')
    try:
        if dist.is_main_process():
            folder.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=PATIENCE)
    except Timeout:
        raise InputError(
            f'Another run is training in {folder}. Stop it, or choose another --work-dir.'
        ) from None
    except (NotImplementedError, OSError):
        warn(f'{folder} cannot be locked. Make sure that no other run uses it.')
    try:
        yield
    finally:
        lock.release()
