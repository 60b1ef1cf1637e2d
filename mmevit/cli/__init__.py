"""The `mmevit` command. Each module here is one subcommand: `add_arguments`, then `run`."""

import argparse
import sys
from collections.abc import Sequence

from ..errors import InputError
from ..version import __version__
from . import (
    attention,
    benchmark,
    check,
    complexity,
    configs,
    demo,
    env,
    eval,
    export,
    new_config,
    predict,
    test,
    train,
)

COMMANDS = (
    demo,
    check,
    new_config,
    train,
    test,
    predict,
    eval,
    attention,
    complexity,
    benchmark,
    export,
    configs,
    env,
)


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser('mmevit', description='EViT for mmdet and mmpretrain.')
    parser.add_argument('--version', action='version', version=f'mmevit {__version__}')
    commands = parser.add_subparsers(dest='command', metavar='COMMAND', required=True)
    for module in COMMANDS:
        name = module.__name__.rpartition('.')[2].replace('_', '-')
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    args = parse(argv)
    try:
        args.run(args)
    except InputError as error:
        # A loader's worker puts its whole traceback before the message.
        message = str(error).rpartition('mmevit.errors.InputError: ')[2].strip()
        print(f'mmevit {args.command}: error: {message}', file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
