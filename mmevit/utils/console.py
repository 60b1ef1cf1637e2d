"""Console output: messages, warnings, progress bars and tables."""

import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich import box
from rich.console import Console, JustifyMethod
from rich.progress import track
from rich.table import Column, Table
from rich.text import Text

T = TypeVar('T')
_is_outside_run = ContextVar('is_outside_run', default=False)


@contextmanager
def outside_any_run() -> Iterator[None]:
    """In this thread, show only warnings, and write nothing to the host program's log."""
    token = _is_outside_run.set(True)
    try:
        yield
    finally:
        _is_outside_run.reset(token)


def inform(message: str) -> None:
    """Write to the log of the run in progress, or else to the console."""
    if _is_outside_run.get():
        return
    if logger := _run_logger():
        logger.info(message)
    else:
        print(message)


def warn(message: str) -> None:
    if not _is_outside_run.get() and (logger := _run_logger()):
        logger.warning(message)
    else:
        show_warning(message)


def _run_logger() -> logging.Logger | None:
    if 'torch' not in sys.modules:  # then nothing runs, and mmengine's logger would import it
        return None
    from mmengine.logging import MMLogger

    logger = MMLogger.get_current_instance()
    return None if logger.instance_name == 'mmengine' else logger  # that name means no run


def show_warning(message: str) -> None:
    text = Text.assemble('\n', ('WARNING:', 'bold black on yellow'), (f' {message}\n', 'yellow'))
    Console(force_jupyter=False).print(text, soft_wrap=True)


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Iterate with a progress bar, if stderr is a terminal."""
    if not sys.stderr.isatty():
        return items
    return track(items, description, total, console=Console(stderr=True), transient=True)


def table(
    header: Sequence[str], rows: Iterable[Sequence[object]], justify: JustifyMethod = 'right'
) -> str:
    """Format a table whose first column holds names. Cells are text, never markup."""
    first, *others = map(Text, header)
    columns = [Column(first), *(Column(title, justify=justify) for title in others)]
    drawn = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        drawn.add_row(*(Text(str(cell)) for cell in row))
    console = Console(width=1000, color_system=None, force_jupyter=False)  # never cut a cell short
    with console.capture() as captured:
        console.print(drawn)
    return '\n'.join(line.rstrip() for line in captured.get().splitlines())


def percent(value: float | None) -> str:
    return '-' if value is None else f'{100 * value:.1f}'
