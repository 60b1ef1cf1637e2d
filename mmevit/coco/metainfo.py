"""What a dataset, or a checkpoint trained on it, says of its classes."""

from collections.abc import Mapping
from typing import Any


def merged_metainfo(metainfo: Any) -> dict[str, Any]:
    """Joined datasets give a list with one for each part. Keep what the parts agree on."""
    parts = metainfo if isinstance(metainfo, list) else [metainfo]
    if not parts or not all(isinstance(part, Mapping) for part in parts):
        return {}
    first, *others = parts
    return {k: v for k, v in first.items() if all(repr(o.get(k)) == repr(v) for o in others)}


def classes_in(metainfo: Any, kind: str = 'classes') -> tuple[str, ...]:
    return tuple(merged_metainfo(metainfo).get(kind) or ())
