"""A dependency's private members may change with any release, so only compat/ uses them.

ruff's SLF001 finds `other._name`. This finds what it allows: `self._name`, and overrides.
"""

import ast
import inspect
import re
from functools import cache
from importlib import import_module

from tests.helpers import ROOT

DOCUMENTED = {'_load_from_state_dict'}  # torch asks subclasses to override it


@cache
def members_of(kind):
    """Those of the class, and those that its methods give an instance."""
    try:
        return {
            *vars(kind),
            *re.findall(r'self\.(_\w+)', inspect.getsource(inspect.getmodule(kind))),
        }
    except (OSError, TypeError):  # written in C
        return set(vars(kind))


def private_uses(source, namespace):
    for definition in ast.parse(source).body:
        if not isinstance(definition, ast.ClassDef):
            continue
        bases = [b for b in namespace[definition.name].__mro__[1:] if 'mmevit' not in b.__module__]
        for node in ast.walk(definition):
            name = getattr(node, 'attr', None) or getattr(node, 'name', None) or ''
            is_private = re.match('_[a-z]', name) and name not in DOCUMENTED
            if is_private and any(name in members_of(base) for base in bases):
                yield f'{definition.name}.{name}'


def test_the_search_finds_attributes_and_overrides():
    source = """
from mmengine.runner import Runner
class Mine(Runner):
    def _maybe_compile(self):
        return self._resume, self._own
"""
    exec(source, namespace := {})
    assert set(private_uses(source, namespace)) == {'Mine._maybe_compile', 'Mine._resume'}


def test_no_subclass_outside_compat_uses_them():
    found = set()
    for path in ROOT.glob('mmevit/**/*.py'):
        parts, source = path.relative_to(ROOT).with_suffix('').parts, path.read_text()
        if not {'compat', '.mim'} & set(parts) and re.search(r'^class \w+\(', source, re.M):
            module = import_module('.'.join(parts).removesuffix('.__init__'))
            found |= set(private_uses(source, vars(module)))
    assert not found, sorted(found)
