"""Compare two configs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

# These only say where the starting weights, the data or the kernels come from.
INCIDENTAL = ('init_cfg', '.pretrained', '_scope_', 'data_root', '.fused', '.priority')


class Change(NamedTuple):
    key: str  # dotted
    old: Any
    new: Any

    @property
    def matters(self) -> bool:
        """Whether it affects a run that has already started."""
        return not any(word in self.key for word in INCIDENTAL)

    def __str__(self) -> str:
        return f'{self.key}: {self.old!r} -> {self.new!r}'


def config_changes(
    old: Mapping[str, Any], new: Mapping[str, Any], sections: Sequence[str]
) -> list[Change]:
    """Return the values that differ under the top-level keys `sections`."""
    before, after = (
        {key: value for section in sections for key, value in _leaves(section, cfg.get(section))}
        for cfg in (old, new)
    )
    changes = (Change(key, before.get(key), after.get(key)) for key in before | after)
    return [change for change in changes if change.old != change.new]


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _leaves(f'{key}.{name}', item)
    elif isinstance(value, list | tuple) and any(isinstance(item, Mapping) for item in value):
        yield from _leaves(key, dict(enumerate(value)))
    else:
        yield key, list(value) if isinstance(value, tuple) else value
