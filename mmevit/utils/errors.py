"""The errors that callers may catch."""

from collections.abc import Collection


class InputError(ValueError):
    """Bad input. The message names the file or setting, the cause and the remedy."""


class Interrupted(SystemExit, KeyboardInterrupt):
    """Ctrl-C or SIGTERM ended the work early, and what was done is saved.

    Callers catch a KeyboardInterrupt. A script that does not, such as mmdet's, ends with `code`.
    """

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.code = 128 + signal_number  # the shell's convention


class TrainingStopped(Interrupted):
    """An interrupted training run. Its attributes let `fit` give its own advice on resuming."""

    def __init__(self, when: str, checkpoint: str | None, signal_number: int) -> None:
        advice = f'continue from {checkpoint} with --resume'
        super().__init__(
            f'{when}: {advice if checkpoint else "no checkpoint hook is configured"}.',
            signal_number,
        )
        self.when, self.checkpoint, self.signal_number = when, checkpoint, signal_number


def check_positive(name: str, value: object) -> None:
    if type(value) is not int or value < 1:
        raise InputError(f'{name} must be a positive integer, not {value!r}.')


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        listed = ', '.join(map(repr, choices))
        raise InputError(f'{name} must be one of {listed}, not {value!r}.')


def first_few(items: Collection[object], count: int = 3) -> str:
    """List the start of a collection for a message: 'a, b, c and 7 more'."""
    shown = ', '.join(str(item) for item in list(items)[:count])
    return shown if len(items) <= count else f'{shown} and {len(items) - count} more'


def positive_ints(name: str, values: object, count: int) -> tuple[int, ...]:
    if (
        isinstance(values, list | tuple)
        and len(values) == count
        and all(type(value) is int and value > 0 for value in values)
    ):
        return tuple(values)
    raise InputError(f'{name} must be {count} positive integers, not {values!r}.')
