"""Turn a function's signature and docstring into argparse's arguments.

The docstring describes the parameters under "Args:". Those under a further heading such as
"Args for MODEL DATA:" form the group "options for MODEL DATA" in the help.
"""

import argparse
import inspect
import re
from collections import abc
from collections.abc import Callable
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import docstring_parser


@dataclass
class Argument:
    name: str
    is_positional: bool
    is_required: bool
    default: Any
    description: str
    group: str  # such as 'for MODEL DATA', or empty
    keywords: dict[str, Any]  # for `add_argument`

    def value(self, parsed: Any) -> Any:
        """Convert what argparse parsed to what the function takes."""
        if parsed is None:
            return self.default
        if self.keywords.get('type') is key_and_value:
            return dict(parsed)
        return tuple(parsed) if isinstance(self.keywords.get('nargs'), int) else parsed


def summary_of(function: Callable) -> str:
    return (inspect.getdoc(function) or '').partition('\n')[0]


def arguments_of(function: Callable) -> list[Argument]:
    documented = _documented(function)
    arguments = []
    for name, parameter in inspect.signature(function).parameters.items():
        is_required = parameter.default is parameter.empty
        description, group = documented.get(name, ('', ''))
        argument = Argument(
            name,
            is_positional=parameter.kind is not parameter.KEYWORD_ONLY and name != 'out',
            is_required=is_required,
            default=None if is_required else parameter.default,
            description=description,
            group=group,
            keywords=keywords_for(parameter.annotation),
        )
        arguments.append(argument)
    return arguments


def _documented(function: Callable) -> dict[str, tuple[str, str]]:
    """Return the description and the group of each parameter in the docstring."""
    documented = {}
    _, *sections = re.split(r'^Args ?(.*):$', inspect.getdoc(function) or '', flags=re.MULTILINE)
    for group, text in zip(sections[::2], sections[1::2], strict=True):
        for each in docstring_parser.google.parse(f'\nArgs:{text}').params:
            documented[each.arg_name] = ' '.join((each.description or '').split()), group
    return documented


def keywords_for(kind: Any) -> dict[str, Any]:
    """Return the `add_argument` keywords that read a value of this type."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return keywords_for(parts[0]) | {k: v for f in parts[1:] for k, v in f.keywords.items()}
    if origin in (Union, UnionType):
        if parts == (bool, NoneType):
            return dict(action=argparse.BooleanOptionalAction)
        if parts[0] is bool:  # a flag whose value may be left out
            return keywords_for(parts[1]) | dict(nargs='?', const=True)
        return keywords_for(next((p for p in parts if get_origin(p) is abc.Sequence), parts[0]))
    if origin is Literal:
        return dict(type=type(parts[0]), choices=parts)
    if origin is tuple:
        return keywords_for(parts[0]) | dict(nargs=len(parts))
    if origin is abc.Sequence:
        item = keywords_for(parts[0])
        return item | (dict(action='append') if 'nargs' in item else dict(nargs='+'))
    if origin is abc.Mapping:
        return dict(type=key_and_value, nargs='+', action='extend', metavar='KEY=VALUE')
    if kind is bool:
        return dict(action='store_true')
    return dict(type=kind) if kind in (int, float) else {}


def add_arguments(parser: argparse.ArgumentParser, arguments: list[Argument]) -> None:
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
            aliases = ['--local_rank'] if argument.name == 'local_rank' else []  # as in torch
            names = [flags[argument.name], *aliases]
            group = groups.get(argument.group, parser)
            group.add_argument(*names, required=argument.is_required, **keywords)


def _help(argument: Argument, flags: dict[str, str]) -> str:
    text = re.sub(r'`(\w+)`', lambda name: flags.get(name[1], name[0]), argument.description)
    if 'choices' in argument.keywords and 'metavar' in argument.keywords:
        text += f' Choices: {", ".join(argument.keywords["choices"])}.'
    if argument.default:
        text += ' Default: ' + re.sub(r"[(),']", '', str(argument.default))
    return text.replace('%', '%%')


def key_and_value(text: str) -> tuple[str, object]:
    from mmengine.config import DictAction  # slow to import

    parsed = argparse.Namespace()
    try:
        DictAction([], 'entry')(argparse.ArgumentParser(), parsed, [text])
    except (AssertionError, ValueError):  # mmengine asserts that brackets are balanced
        example = 'train_dataloader.batch_size=4 or key="[a,b]"'
        raise argparse.ArgumentTypeError(f'{text!r} is not KEY=VALUE, as in {example}') from None
    return parsed.entry.popitem()
