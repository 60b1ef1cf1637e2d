"""Read the JSON and text files that users give, within the size limits."""

import gc
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..utils.errors import InputError
from .limits import JSON_SIZE, TEXT_SIZE


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """While millions of records are made, the collector would scan them again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def read_json(path: str | os.PathLike) -> Any:
    try:
        JSON_SIZE.check(path, os.path.getsize(path) / 1e6)
        with open(path, 'rb') as file, no_garbage_collection():
            return json.loads(file.read())  # from bytes, which takes a BOM and UTF-16
    except OSError as error:
        raise InputError(f'Cannot read {path}: {error.strerror}. Check the path.') from None
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not UTF-8 (byte {error.start}). Save it as UTF-8.') from None
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f'{path} is not valid JSON: {error}. Export it again.') from None


def read_bytes(path: Path) -> bytes:
    try:
        TEXT_SIZE.check(path, path.stat().st_size / 1e6)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f'Cannot read {path}: {error.strerror}. Check the path.') from None


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode('utf-8-sig')
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not UTF-8 (byte {error.start}). Save it as UTF-8.') from None


def read_rows(path: Path) -> list[str]:
    """Without blank rows, comments and the space around each."""
    rows = map(str.strip, read_text(path).splitlines())
    return [row for row in rows if row and not row.startswith('#')]


def digest(path: str) -> bytes:
    return hashlib.blake2b(Path(path).read_bytes()).digest()
