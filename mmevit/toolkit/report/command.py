"""The `fit` command that the report suggests to run next."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Command:
    words: list[str]  # not yet quoted for a shell
    shortened: list[str]  # the words that are only the last part of a path


def fit_command(arguments: Mapping[str, Any], changes: Mapping[str, Any]) -> Command:
    """Return the command for `fit`'s keyword `arguments`, with `changes` applied.

    It has no --out, so the new run gets its own folder. Reports are shared, so a path is written
    from the working directory, or by its last part if it is an absolute path to somewhere else.
    """
    options = {**arguments, **changes, 'out': None}
    if options.get('epochs'):
        options['time'] = None  # the two exclude each other
    shortened = []

    def text(value: Any) -> str:
        word = f'{value:g}' if isinstance(value, float) else str(value)
        if os.path.isabs(word) and Path(os.path.normpath(word)).is_relative_to(Path.cwd()):
            return os.path.relpath(word)
        if os.path.isabs(word) or '://' in word:  # a URL may hold a password or a token
            word = Path(word.partition('?')[0]).name
            shortened.append(word)
        return word

    data = text(options.pop('data'))
    words = ['mmevit', 'fit', f'./{data}' if data.startswith('-') else data]
    for name, value in options.items():
        flag = name.replace('_', '-')
        if isinstance(value, bool):
            words.append(f'--{flag}' if value else f'--no-{flag}')
        elif isinstance(value, tuple | list):
            words += [f'--{flag}', *map(text, value)]
        elif value is not None:
            word = text(value)
            words += [f'--{flag}={word}'] if word.startswith('-') else [f'--{flag}', word]
    return Command(words, shortened)
