"""Let callers give the fields of an options object as keywords, and the command line as flags."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from inspect import Parameter
from typing import Any, TypeVar

Result = TypeVar('Result')


def with_flat_options(function: Callable[..., Result]) -> Callable[..., Result]:
    """Replace each parameter whose type is a dataclass by the fields of that class.

    The signature and the docstring show the fields, and `function` receives the object.
    """
    signature = inspect.signature(function)
    objects = {
        name: parameter.annotation
        for name, parameter in signature.parameters.items()
        if is_dataclass(parameter.annotation)
    }

    @wraps(function)
    def wrapper(*args: Any, **keywords: Any) -> Result:
        gathered = {name: _take(kind, keywords) for name, kind in objects.items()}
        return function(*args, **keywords, **gathered)

    parameters = [each for name, each in signature.parameters.items() if name not in objects]
    descriptions = ''
    for kind in objects.values():
        parameters += _parameters(kind)
        descriptions += _descriptions(kind)
    wrapper.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    before, arguments = (inspect.getdoc(function) or '').split('Args:')
    own, gap, after = arguments.partition('\n\n')
    wrapper.__doc__ = f'{before}Args:{own}{descriptions}{gap}{after}'
    return wrapper


def _take(kind: Any, keywords: dict[str, Any]) -> Any:
    """Build the object from its keywords, which leave `keywords`."""
    values = {}
    for field in fields(kind):
        if is_dataclass(field.type):
            values[field.name] = _take(field.type, keywords)
        elif field.name in keywords:
            values[field.name] = keywords.pop(field.name)
    return kind(**values)


def _parameters(kind: Any) -> list[Parameter]:
    parameters = []
    for field in fields(kind):
        if is_dataclass(field.type):
            parameters += _parameters(field.type)
        else:
            details = dict(default=field.default, annotation=field.type)
            parameters.append(Parameter(field.name, Parameter.KEYWORD_ONLY, **details))
    return parameters


def _descriptions(kind: Any) -> str:
    attributes = (inspect.getdoc(kind) or '').partition('Attributes:')[2]
    inner = [field.type for field in fields(kind) if is_dataclass(field.type)]
    return attributes + ''.join(map(_descriptions, inner))
