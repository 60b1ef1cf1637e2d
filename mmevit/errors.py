"""The error for input that the user can correct."""

from collections.abc import Collection


class InputError(ValueError):
    """Names the file or setting, the cause and the remedy. Commands print it with no traceback."""


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        listed = ', '.join(map(repr, choices))
        raise InputError(f'{name} must be one of {listed}, not {value!r}.')


def first_few(items: Collection[object], count: int = 3) -> str:
    """List the start of a collection for a message: 'a, b, c and 7 more'."""
    shown = ', '.join(str(item) for item in list(items)[:count])
    return shown if len(items) <= count else f'{shown} and {len(items) - count} more'
