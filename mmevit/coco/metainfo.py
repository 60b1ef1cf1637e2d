"""The class names in a dataset's or a checkpoint's metainfo, and how two lists are matched."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any


def merged_metainfo(metainfo: Any) -> dict[str, Any]:
    """Return what all parts agree on. A ConcatDataset's metainfo may be a list, one for each."""
    parts = metainfo if isinstance(metainfo, list) else [metainfo]
    if not parts or not all(isinstance(part, Mapping) for part in parts):
        return {}
    first, *others = parts
    return {k: v for k, v in first.items() if all(repr(o.get(k)) == repr(v) for o in others)}


def classes_in(metainfo: Any, kind: str = 'classes') -> tuple[str, ...]:
    return tuple(merged_metainfo(metainfo).get(kind) or ())


def match_names(wanted: Sequence[str], present: Sequence[str]) -> list[str | None]:
    """Match each wanted name exactly, or else to the only one that differs in case or spacing."""
    exact = set(wanted) & set(present)
    free = [name for name in present if name not in exact]
    offers, asks = (Counter(map(folded, names)) for names in (free, set(wanted) - exact))
    loose = {folded(name): name for name in free if offers[folded(name)] == asks[folded(name)] == 1}
    return [name if name in exact else loose.get(folded(name)) for name in wanted]


def folded(name: str) -> str:
    return unicodedata.normalize('NFC', ' '.join(str(name).split())).casefold()
