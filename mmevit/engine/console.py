"""The part of a run's log that reaches the console."""

import logging
import sys
import time
from functools import partial

from mmengine.logging import MMLogger

from ..compat.log_noise import is_detail
from ..utils.console import show_warning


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
