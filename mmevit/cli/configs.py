"""List mmevit's configs. Commands take them by name, and configs as 'mmevit::NAME'."""

from argparse import ArgumentParser

from ..config.names import config_names


def add_arguments(parser: ArgumentParser) -> None:
    """The command has none."""


def run() -> None:
    print('\n'.join(config_names()))
