"""List the shipped configs. Commands take them by name, and configs as 'mmevit::NAME'."""

from argparse import ArgumentParser, Namespace

from ..shipped import shipped_configs


def add_arguments(parser: ArgumentParser) -> None:
    """The command has none."""


def run(args: Namespace) -> None:
    print('\n'.join(shipped_configs()))
