"""The `mmevit` command. Each module here is one subcommand: `add_arguments`, then `run`."""

import argparse
import io
import sys
from collections.abc import Sequence

from ..utils.errors import InputError, Interrupted
from ..version import __version__
from . import (
    attention,
    benchmark,
    check,
    complexity,
    configs,
    convert,
    demo,
    distill,
    env,
    eval,
    export,
    fit,
    new_config,
    predict,
    publish,
    run,
    test,
    train,
)

COMMANDS = (
    demo,
    fit,
    check,
    convert,
    distill,
    new_config,
    train,
    test,
    predict,
    eval,
    publish,
    attention,
    complexity,
    benchmark,
    export,
    run,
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
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors='backslashreplace')  # for a terminal that is not UTF-8
    options = vars(parse(argv))
    command, action = options.pop('command'), options.pop('run')
    try:
        # A flag that was not given leaves the default to the function that it goes to.
        action(**{key: value for key, value in options.items() if value is not None})
    except InputError as error:
        print(f'mmevit {command}: error: {error}', file=sys.stderr)
        return 1
    except Interrupted as stop:
        print(f'mmevit {command}: {stop}', file=sys.stderr)
        raise SystemExit(stop.status) from None
    except KeyboardInterrupt:
        return 130
    return 0
