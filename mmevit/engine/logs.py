"""What a run records: its console output, its log folder, TensorBoard and the dumped config."""

import logging
import sys
import time
from collections.abc import Mapping
from functools import partial
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

from mmengine import dist
from mmengine.logging import MMLogger

from ..compat.log_noise import is_detail, is_worth_logging
from ..config.loading import escape_templates
from ..utils.console import show_warning
from ..utils.files import write_text
from ..utils.outputs import OutputGuard

DUMP_HEADER = '# The whole config of the latest run in this folder. The next run replaces it.\n'


class ConsoleHandler(logging.Handler):
    """Leaves the environment and the config to the log file, and makes warnings stand out."""

    def __init__(self, level: int) -> None:
        super().__init__(level)
        self.warnings: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        message = self.format(record)
        if record.levelno >= logging.WARNING:
            self.warn_once(message)
        elif self.level <= logging.DEBUG or not is_detail(record):
            print(time.strftime('%H:%M:%S'), message, flush=True)

    def warn_once(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            show_warning(message)


def take_over_console(logger: MMLogger) -> ConsoleHandler:
    """Replace the logger's console handler by ours, and return that."""
    logger.addFilter(is_worth_logging)
    for handler in logger.handlers:  # mmengine gives two runners of one second the same logger
        if isinstance(handler, ConsoleHandler):
            return handler
    stock = next(handler for handler in logger.handlers if type(handler) is logging.StreamHandler)
    handler = ConsoleHandler(stock.level)
    logger.removeHandler(stock)
    for file in logger.handlers:
        file.handleError = partial(_report_lost_line, handler)
    logger.addHandler(handler)
    return handler


def _report_lost_line(console: ConsoleHandler, record: logging.LogRecord) -> None:
    """On a full disk, logging would print a traceback for every line."""
    console.warn_once(f'The log file is incomplete: {sys.exc_info()[1]}')


def unused_name(work_dir: str, timestamp: str) -> str:
    """Return a name for the log folder, as two runs may start within the same second."""
    names = (f'{timestamp}_{n}' if n > 1 else timestamp for n in count(1))
    chosen = [next(name for name in names if not Path(work_dir, name).exists())]
    dist.broadcast_object_list(chosen)
    return chosen[0]


def uses_tensorboard(cfg: Mapping[str, Any]) -> bool:
    return bool(cfg.get('tensorboard', True) and find_spec('tensorboard'))


def with_tensorboard(visualizer: dict[str, Any]) -> dict[str, Any]:
    backends = list(visualizer.get('vis_backends') or [])
    if not any('Tensorboard' in str(backend['type']) for backend in backends):
        backends.append(dict(type='TensorboardVisBackend'))
    return {**visualizer, 'vis_backends': backends}


@dist.master_only
def dump_config(runner: Any, text: str, replace: bool) -> None:
    """Write the config beside the log, and into the work directory if its name is free there.

    With `replace`, which is for a training run that is about to start, an earlier run's dump is
    replaced too, unless it has been edited or is the config that is being run.
    """
    text, source = DUMP_HEADER + escape_templates(text), runner.cfg.filename
    name = Path(source or f'{runner.timestamp}.py').with_suffix('.py').name
    write_text(Path(runner.log_dir, name), text)
    path, guard = Path(runner.work_dir, name), OutputGuard('train')
    is_source = source and Path(source).resolve() == path.resolve()
    if not path.exists() or (replace and not is_source and guard.can_replace(path)):
        write_text(path, text)
        guard.record(path)


def is_dumped_config(file: str | None) -> bool:
    path = Path(file or '')
    return path.is_file() and path.read_bytes().startswith(DUMP_HEADER.encode())
