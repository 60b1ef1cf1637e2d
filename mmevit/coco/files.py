"""Read annotation files, within the size limits."""

import gc
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..utils.errors import InputError
from .limits import JSON_SIZE, TEXT_SIZE, Limit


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
    content = read_bytes(os.fspath(path), JSON_SIZE)
    try:
        with no_garbage_collection():
            return json.loads(content)  # from bytes, which takes a BOM and UTF-16
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not UTF-8 (byte {error.start}). Save it as UTF-8.') from None
    except (RecursionError, ValueError) as error:  # also a number too long for Python
        raise InputError(f'{path} is not valid JSON: {error}. Export it again.') from None


def read_bytes(path: str, limit: Limit = TEXT_SIZE) -> bytes:
    try:
        limit.check(path, os.path.getsize(path) / 1e6)
        with open(path, 'rb') as file:
            return file.read()
    except OSError as error:
        raise InputError(f'Cannot read {path}: {error.strerror}. Check the path.') from None
