"""Turn a function's signature and docstring into argparse's arguments.

The function is read from its source, since importing it would import torch, which takes seconds.
"""

import argparse
import ast
import re
import typing
from collections import abc
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import docstring_parser

from ..utils import parameters

PACKAGE = Path(__file__).parents[1]
KNOWN_TYPES = {
    **vars(typing),
    **vars(abc),
    **vars(parameters),
    **{kind.__name__: kind for kind in (bool, int, float, list, tuple)},
}


@dataclass
class Argument:
    name: str
    is_positional: bool
    is_required: bool
    default: Any  # None unless it is a literal: the function then supplies it
    description: str
    keywords: dict[str, Any]  # for `add_argument`

    def value(self, parsed: Any) -> Any:
        """What the function takes, from what argparse gives."""
        if parsed is None:
            return self.default
        if self.keywords.get('type') is key_and_value:
            return dict(parsed)
        return tuple(parsed) if isinstance(self.keywords.get('nargs'), int) else parsed


class Function:
    def __init__(self, module: str, name: str) -> None:
        """`module` is a path in the package, such as 'api/fit.py'."""
        self.module = module
        self.definition = _definitions(module)[name]
        self.docstring = docstring_parser.google.parse(ast.get_docstring(self.definition) or '')

    def __getitem__(self, name: str) -> object:
        """What a name in an annotation stands for. Types from other modules are read as text."""
        if isinstance(alias := _definitions(self.module).get(name), ast.Assign):
            return self._evaluate(alias.value)
        return KNOWN_TYPES.get(name, str)

    def _evaluate(self, annotation: ast.expr) -> object:
        return eval(ast.unparse(annotation), {}, self)  # type: ignore[arg-type]

    def descriptions(self) -> dict[str, str]:
        own = {p.arg_name: ' '.join((p.description or '').split()) for p in self.docstring.params}
        other = re.search(r'are those of `(\w+)`', ast.get_docstring(self.definition) or '')
        return Function(f'api/{other[1]}.py', other[1]).descriptions() | own if other else own

    def arguments(self) -> list[Argument]:
        signature, descriptions = self.definition.args, self.descriptions()
        defaults = [None] * (len(signature.args) - len(signature.defaults)) + signature.defaults
        return [
            Argument(
                parameter.arg,
                is_positional=parameter in signature.args and parameter.arg != 'out',
                is_required=default is None,
                default=_literal(default),
                description=descriptions.get(parameter.arg, ''),
                keywords=keywords_for(self._evaluate(parameter.annotation)),
            )
            for parameter, default in zip(
                signature.args + signature.kwonlyargs, defaults + signature.kw_defaults, strict=True
            )
        ]


def keywords_for(kind: Any) -> dict[str, Any]:
    """How argparse is to read a value of this type."""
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


def key_and_value(text: str) -> tuple[str, object]:
    from mmengine.config import DictAction  # slow to import

    parsed = argparse.Namespace()
    try:
        DictAction([], 'entry')(argparse.ArgumentParser(), parsed, [text])
    except (AssertionError, ValueError):  # mmengine asserts that brackets are balanced
        example = 'train_dataloader.batch_size=4 or key="[a,b]"'
        raise argparse.ArgumentTypeError(f'{text!r} is not KEY=VALUE, as in {example}') from None
    return parsed.entry.popitem()


@cache
def _definitions(module: str) -> dict[str, Any]:
    """The module's functions and assignments, by name."""
    body = ast.parse((PACKAGE / module).read_bytes()).body
    functions = {node.name: node for node in body if isinstance(node, ast.FunctionDef)}
    return functions | {ast.unparse(n.targets[0]): n for n in body if isinstance(n, ast.Assign)}


def _literal(node: Any) -> object:
    try:
        return ast.literal_eval(node)
    except ValueError:
        return None
