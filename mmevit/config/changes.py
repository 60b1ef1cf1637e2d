"""What differs between two configs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mmengine.config import Config


def config_changes(old: Config, new: Config, sections: Sequence[str]) -> dict[str, str]:
    """Each dotted key whose value differs, with 'old -> new'."""
    before, after = (
        {key: value for section in sections for key, value in _leaves(section, cfg.get(section))}
        for cfg in (old, new)
    )
    return {
        key: f'{before.get(key)!r} -> {after.get(key)!r}'
        for key in {**before, **after}
        if before.get(key) != after.get(key)
    }


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _leaves(f'{key}.{name}', item)
    elif isinstance(value, list | tuple) and any(isinstance(item, Mapping) for item in value):
        yield from _leaves(key, dict(enumerate(value)))
    else:
        yield key, list(value) if isinstance(value, tuple) else value
