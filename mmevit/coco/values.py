"""Parse the ids, numbers and flags of a record, however they are written."""

import math
from typing import Any

import numpy as np

Id = int | str


class BadRecord(Exception):
    """Says what is wrong with a record. The caller adds the file and the position."""


def id_key(value: Any) -> Id:
    """Return the form in which ids are compared, so that 1, 1.0 and "1" are one id."""
    if type(value) is int:
        return value
    if isinstance(value, np.generic):  # straight out of an array
        return id_key(value.item())
    if type(value) is float and value.is_integer():
        return int(value)
    if type(value) is str and value:
        digits = value.removeprefix('-')
        is_number = digits.isascii() and digits.isdecimal() and len(digits) < 100
        return int(value) if is_number and str(int(value)) == value else value
    raise BadRecord(f'has {value!r:.40} where an id belongs. Give it an integer or a string')


def number(value: Any, field: str) -> float:
    value = value.item() if isinstance(value, np.generic) else value
    try:
        result = value if type(value) in (int, float) else float(value.strip())
        if math.isfinite(result):
            return result
    except (AttributeError, OverflowError, ValueError):
        pass
    raise BadRecord(f'has {value!r:.40} in its {field}. Write a finite number, such as 12.5')


def numbers(values: Any, field: str) -> list[float]:
    """Return the same list if it holds only numbers, or else a parsed copy."""
    if isinstance(values, np.ndarray | tuple):
        values = np.asarray(values).tolist()
    if type(values) is not list:
        raise BadRecord(f'has {values!r:.40} for its {field}. Write a list of numbers')
    try:
        length = math.hypot(*values)  # one fast pass that fails on text and shows NaN
    except (OverflowError, TypeError):
        values = [number(value, field) for value in values]
        length = math.hypot(*values)
    if not length < 1e8:
        raise BadRecord(f'has a huge or non-finite number in its {field}. Write it in pixels')
    return values


def flag(value: Any, field: str) -> int:
    text = str(value).strip().lower()
    if text in ('0', '0.0', 'false', 'none', ''):
        return 0
    if text in ('1', '1.0', 'true'):
        return 1
    raise BadRecord(f'has {field}={value!r:.40}. Write 0 or 1')


def rotated_box(box: list[float], degrees: float) -> list[float]:
    """Return the axis-aligned box around one that is rotated about its center."""
    x, y, w, h = box
    cos, sin = (abs(function(math.radians(degrees))) for function in (math.cos, math.sin))
    width, height = w * cos + h * sin, w * sin + h * cos
    return [round(v, 6) for v in (x + (w - width) / 2, y + (h - height) / 2, width, height)]
