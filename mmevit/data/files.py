"""Read the JSON files that users give."""

import json
import os
from typing import Any

from ..errors import InputError


def read_json(path: str | os.PathLike) -> Any:
    try:
        with open(path, 'rb') as file:
            return json.loads(file.read())  # from bytes, which takes a BOM and UTF-16
    except OSError as error:
        raise InputError(f'Cannot read {path}: {error.strerror}. Check the path.') from None
    except ValueError as error:
        raise InputError(f'{path} is not valid JSON: {error}. Export it again.') from None
