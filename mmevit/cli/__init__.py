"""The `mmevit` command.

Each subcommand has a module here with a function `run`, whose signature and docstring give the
flags and the help. Most take those from the workflow that they wrap, and only print its result.
These functions import in their bodies, so that nothing loads torch before one of them is due.
"""

import io
import os
import re
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from ..config.names import find_config
from ..utils.errors import InputError, Interrupted
from ..version import __version__
from .signatures import Argument, arguments_of, summary_of

NAMES = (
    *('demo', 'fit', 'check', 'convert', 'distill', 'new-config', 'train', 'test', 'predict'),
    *('eval', 'publish', 'attention', 'complexity', 'benchmark', 'export', 'run', 'configs', 'env'),
)
COMMANDS = {name: import_module(f'.{name.replace("-", "_")}', __name__).run for name in NAMES}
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
    for command, function in COMMANDS.items():
        summary, arguments = summary_of(function), arguments_of(function)
        parser = subparsers.add_parser(command, help=summary, description=summary)
        _add(parser, arguments)
        by_command[command] = parser, arguments
    return root, by_command


def parse(argv: Sequence[str] | None = None) -> Call:
    root, by_command = _parsers()
    given = root.parse_args(argv)
    parser, arguments = by_command[given.command]
    values = {a.name: a.value(getattr(given, a.name)) for a in arguments}
    options = {name: value for name, value in values.items() if value is not None}
    return Call(given.command, options, parser, arguments)


def _add(parser: ArgumentParser, arguments: list[Argument]) -> None:
    flags = {a.name: '--' + a.name.replace('_', '-') for a in arguments if not a.is_positional}
    titles = dict.fromkeys(argument.group for argument in arguments if argument.group)
    groups = {title: parser.add_argument_group(f'options {title}') for title in titles}
    for argument in arguments:
        keywords: dict[str, Any] = dict(argument.keywords, default=None)
        keywords['help'] = _help(argument, flags)
        keywords.pop('must_exist', None)
        if argument.is_positional:
            keywords.pop('metavar', None)  # its name says more
            action = parser.add_argument(argument.name, **keywords)
            action.required = argument.is_required  # nargs='?' would refuse a flag before it
        else:
            as_torch_spells_it = ['--local_rank'] if argument.name == 'local_rank' else []
            names = [flags[argument.name], *as_torch_spells_it]
            group = groups.get(argument.group, parser)
            group.add_argument(*names, required=argument.is_required, **keywords)


def _help(argument: Argument, flags: dict[str, str]) -> str:
    text = re.sub(r'`(\w+)`', lambda name: flags.get(name[1], name[0]), argument.description)
    if 'choices' in argument.keywords and 'metavar' in argument.keywords:
        text += f' Choices: {", ".join(argument.keywords["choices"])}.'
    if argument.default:
        text += ' Default: ' + re.sub(r"[(),']", '', str(argument.default))
    return text.replace('%', '%%')


def _check_inputs_exist(call: Call) -> None:
    """The workflows check this too, but only after the seconds that torch takes to import."""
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
    COMMANDS[call.command](**call.options)


def main(argv: Sequence[str] | None = None) -> int:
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
