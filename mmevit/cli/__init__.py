"""The `mmevit` command.

Each subcommand is a function, whose signature and docstring give its flags and its help.
`printing` shows the result. These functions import in their bodies, so that torch is not loaded
until one of them runs.
"""

import io
import os
import re
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from ..config.names import find_config
from ..toolkit.analysis.commands import attention, benchmark, complexity
from ..toolkit.datasets.commands import check, convert
from ..toolkit.distill.commands import distill
from ..toolkit.evaluate.commands import evaluate, test
from ..toolkit.export.commands import export
from ..toolkit.fit.commands import fit, new_config
from ..toolkit.inference.commands import predict, publish
from ..toolkit.train.commands import train
from ..utils.errors import InputError, Interrupted
from ..version import __version__
from . import demo, info, printing, run
from .signatures import Argument, add_arguments, arguments_of, summary_of


class Command(NamedTuple):
    function: Callable
    show: Callable[[Any, dict[str, Any]], None] | None = None  # takes the result and the options


COMMANDS = {
    'demo': Command(demo.demo),
    'fit': Command(fit, printing.fit),
    'check': Command(check, printing.check),
    'convert': Command(convert, printing.convert),
    'distill': Command(distill, printing.run),
    'new-config': Command(new_config, printing.new_config),
    'train': Command(train, printing.run),
    'test': Command(test, printing.scores),
    'predict': Command(predict, printing.predict),
    'eval': Command(evaluate, printing.scores),
    'publish': Command(publish, printing.publish),
    'attention': Command(attention, printing.attention),
    'complexity': Command(complexity, printing.complexity),
    'benchmark': Command(benchmark, printing.benchmark),
    'export': Command(export, printing.export),
    'run': Command(run.run),
    'configs': Command(info.configs),
    'env': Command(info.env),
}
WITHOUT_TORCH = ('check', 'convert', 'configs')


class Call(NamedTuple):
    command: str
    options: dict[str, Any]
    parser: ArgumentParser
    arguments: list[Argument]


@cache
def _parsers() -> tuple[ArgumentParser, dict[str, tuple[ArgumentParser, list[Argument]]]]:
    root = ArgumentParser('mmevit', description='EViT for mmdet and mmpretrain.')
    root.add_argument('--version', action='version', version=f'mmevit {__version__}')
    subparsers = root.add_subparsers(dest='command', metavar='COMMAND', required=True)
    by_command = {}
    for command, (function, _) in COMMANDS.items():
        summary, arguments = summary_of(function), arguments_of(function)
        parser = subparsers.add_parser(command, help=summary, description=summary)
        add_arguments(parser, arguments)
        by_command[command] = parser, arguments
    return root, by_command


def parse(argv: Sequence[str] | None = None) -> Call:
    root, by_command = _parsers()
    given = root.parse_args(argv)
    parser, arguments = by_command[given.command]
    values = {a.name: a.value(getattr(given, a.name)) for a in arguments}
    options = {name: value for name, value in values.items() if value is not None}
    return Call(given.command, options, parser, arguments)


def _check_inputs_exist(call: Call) -> None:
    """Refuse a missing input at once. The functions would first take seconds to import torch."""
    for argument in call.arguments:
        value = call.options.get(argument.name, [])
        paths = value if isinstance(value, list) else [value]
        for path in paths:
            if argument.name == 'config' and not _is_url_or_exists(path):
                find_config(path)
            elif argument.keywords.get('must_exist') and not _is_url_or_exists(path):
                wanted = argument.description.partition('. ')[0].rstrip('.')
                raise InputError(f'{path} does not exist. Give {wanted[:1].lower()}{wanted[1:]}.')


def _is_url_or_exists(path: str) -> bool:
    is_weights = re.fullmatch(r'(mmevit::)?evit(2024)?-[a-z-]+', path, re.IGNORECASE)
    return bool(is_weights) or '://' in path or os.path.exists(os.path.expanduser(path))


def _run(call: Call) -> None:
    _check_inputs_exist(call)
    if call.command not in WITHOUT_TORCH:
        import_module('mmevit.plugin')
    if 'device' in call.options:
        from ..utils.machine import choose_device

        try:
            choose_device(call.options['device'])
        except InputError as error:
            call.parser.error(f'argument --device: {error}')
    function, show = COMMANDS[call.command]
    result = function(**call.options)
    if show:
        show(result, call.options)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors='backslashreplace')  # for a terminal that is not UTF-8
    call = parse(argv)
    try:
        _run(call)
    except InputError as error:
        print(f'mmevit {call.command}: error: {error}', file=sys.stderr)
        return 1
    except Interrupted as stop:
        print(f'mmevit {call.command}: {stop}', file=sys.stderr)
        raise SystemExit(stop.code) from None
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0
