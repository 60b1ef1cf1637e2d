"""Read the config stored in a checkpoint as data. The file may come from anyone."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mmengine.config import Config

from ..utils.errors import InputError
from .upgrade import upgrade_config


def stored_config(meta: dict[str, Any], name: str) -> Config:
    """Return the config that a checkpoint was trained with. It is not safe to build from."""
    if not isinstance(meta.get('cfg'), str):
        raise InputError(
            f'{name} holds no config. Pass the one it was trained with: --config FILE.'
        )
    with refusing_unsafe(name):
        return Config(upgrade_config(_parse(meta['cfg'])))


@contextmanager
def refusing_unsafe(name: str) -> Iterator[None]:
    """Turn any error in reading or checking the config of the file `name` into an `InputError`."""
    try:
        yield
    except (AttributeError, KeyError, RecursionError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(
            f'The config stored in {name} is not plain data of known parts ({error}), and mmevit '
            'never runs it. Pass a config that you trust: --config FILE.'
        ) from None


def _parse(text: str) -> dict[str, Any]:
    entries = {}
    for statement in ast.parse(text).body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=key)], value=node):
                entries[key] = _value(node)
            case _:
                raise ValueError(f'a statement on line {statement.lineno}')
    return entries


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Call(func=ast.Name(id='dict'), args=args, keywords=keywords):
            return dict(*map(_value, args), **{str(k.arg): _value(k.value) for k in keywords})
        case ast.Dict(keys=keys, values=values):
            return {k and _value(k): _value(v) for k, v in zip(keys, values, strict=True)}
        case ast.List(elts=items):
            return list(map(_value, items))
        case ast.Tuple(elts=items):
            return tuple(map(_value, items))
        case ast.Name(id='inf'):
            return float('inf')
        case ast.Constant() | ast.UnaryOp():
            return ast.literal_eval(node)
    raise ValueError(f'code on line {node.lineno}')
