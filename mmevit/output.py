"""Write files whole or not at all, and show warnings and progress."""

import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from mmengine.logging import print_log
from rich.console import Console
from rich.progress import track

from .errors import InputError

T = TypeVar('T')
PARTIAL = '.partial'


@contextmanager
def atomic(path: str | os.PathLike) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` only once it is whole on the disk."""
    path = Path(path)
    partial = path.with_name(path.name + PARTIAL)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        with partial.open('rb+') as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(
            f'Cannot write {path}: {error.strerror or error}. Earlier files are intact. '
            'Free some space, or choose another folder.'
        ) from None
    finally:
        with suppress(OSError):
            partial.unlink()
    with suppress(OSError):  # makes the rename durable, where a folder can be synced
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write_text(path: str | os.PathLike, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding='utf-8')


def check_not_an_input(output: str, *inputs: str) -> None:
    if any(Path(output).resolve() == Path(path).resolve() for path in inputs):
        raise InputError(f'Writing {output} would overwrite an input. Choose another name.')


def warn(message: str) -> None:
    print_log(message, logger='current', level=logging.WARNING)


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """A progress bar on a terminal, and nothing in a log file."""
    if not sys.stderr.isatty():
        return items
    return track(items, description, total, console=Console(stderr=True), transient=True)
