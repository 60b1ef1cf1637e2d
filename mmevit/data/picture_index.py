"""Tell which of a label file's pictures a path is."""

from collections import defaultdict
from collections.abc import Mapping

from .labels.label_set import Record
from .labels.values import Id


class PictureIndex:
    """Compares paths from their ends, as the leading folders differ between machines."""

    def __init__(self, images: Mapping[Id, Record]) -> None:
        self._by_path: dict[tuple[str, ...], list[Id]] = defaultdict(list)
        self._by_end: dict[tuple[str, ...], list[Id]] = defaultdict(list)
        for key, image in images.items():
            parts = _parts(image['file_name'])
            self._by_path[parts].append(key)
            for start in range(len(parts)):
                self._by_end[parts[start:]].append(key)

    def closest(self, path: str) -> tuple[list[Id], int]:
        """The images whose names share the longest end with `path`, and that end's length."""
        parts = _parts(path)
        for start in range(len(parts)):
            end = parts[start:]
            if keys := self._by_path.get(end) or self._by_end.get(end):
                return keys, len(end)
        return [], 0

    def can_be(self, path: str, key: Id) -> bool:
        return key in self.closest(path)[0]


def _parts(path: str) -> tuple[str, ...]:
    return tuple(part for part in path.replace('\\', '/').split('/') if part not in ('', '.'))
