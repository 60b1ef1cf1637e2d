"""Report the versions, the device, and whose operators are in use."""

from argparse import ArgumentParser

from ..api.env import env
from ..utils.console import table


def add_arguments(parser: ArgumentParser) -> None:
    """The command has none."""


def run() -> None:
    print(table(['Part', 'In use'], env().items(), justify='left'))
