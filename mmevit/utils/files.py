"""Atomic file writes, with clear errors."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from .errors import InputError

FilePath: TypeAlias = str | os.PathLike
PARTIAL = '.partial'


@contextmanager
def atomic(path: FilePath) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` only once it is whole on the disk."""
    path = Path(path)
    partial = path.with_name(f'{path.name}.{os.getpid()}{PARTIAL}')  # processes may write at once
    try:
        with explaining_writes(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            with partial.open('rb+') as file:
                os.fsync(file.fileno())
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()
    with suppress(OSError):  # makes the rename durable, where a folder can be synced
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


@contextmanager
def explaining_writes(path: FilePath) -> Iterator[None]:
    """Turn an OSError, such as a full disk, into an InputError that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f'Cannot write {path}: {error.strerror or error}. Earlier files are intact. '
            'Free some space, or choose another folder.'
        ) from None


def write_text(path: FilePath, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding='utf-8')


def without_local_folders(path: str) -> str:
    return os.path.basename(path) if os.path.isabs(path) else path


def check_writable(folder: FilePath) -> None:
    """Raise an InputError now, and not when the work is done, if `folder` cannot be written."""
    path = Path(folder).absolute()
    try:
        existing = next(each for each in (path, *path.parents) if each.exists())
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        cause = 'it is a file' if os.path.isfile(folder) else error.strerror
        raise InputError(f'Cannot write in {folder}: {cause}. Choose another folder.') from None


def make_folder(folder: FilePath) -> None:
    """Create a folder, and check that it can be written."""
    check_writable(folder)
    with explaining_writes(folder):
        Path(folder).mkdir(parents=True, exist_ok=True)
