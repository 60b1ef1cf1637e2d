"""Tell which image of a dataset is meant by a path, such as one in a list or in a result."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Generic, TypeVar

from ...coco.annotations import Record
from ...coco.paths import fold, parts_of
from ...coco.values import Id
from .files import without_suffix

K = TypeVar('K')
Ending = tuple[str, ...]  # the last parts of a path
Word = tuple[str, int]  # and how often it came before in the path


class NameIndex(Generic[K]):
    """Compares paths by their endings, since their leading folders differ.

    With `by_stem`, suffixes are ignored, and files of one name are told apart by the words in
    their folders' names: the row val/a of a list names val/images/a.jpg.
    """

    def __init__(self, paths: Mapping[K, str], by_stem: bool = False) -> None:
        self.paths, self.by_stem = paths, by_stem
        self._by_ending: dict[Ending, list[K]] = defaultdict(list)
        self._by_whole_path: dict[Ending, list[K]] = defaultdict(list)
        self._by_word = cache(self._index_words)
        for key, path in paths.items():
            for start, ending in enumerate(self._endings(path)):
                self._by_ending[ending].append(key)
                if start == 0:
                    self._by_whole_path[ending].append(key)

    def closest(self, path: str) -> tuple[list[K], int]:
        """Return the keys whose paths share the longest ending with `path`, and its length."""
        ending = next((each for each in self._endings(path) if each in self._by_ending), ())
        keys = self._by_whole_path.get(ending) or self._by_ending.get(ending, [])
        if len(keys) > 1 and self.by_stem:
            keys = self._sharing_words(ending, os.path.dirname(path)) or keys
        if 1 < len(keys) < 10:  # the few that differ only in their letter case or suffix
            keys = self._spelled_alike(keys, path, len(ending))
        return keys, len(ending)

    def _endings(self, path: str) -> list[Ending]:
        """Return every ending of the path, the longest first."""
        parts = tuple(parts_of(fold(without_suffix(path) if self.by_stem else path)))
        return [parts[start:] for start in range(len(parts))]

    def _index_words(self, ending: Ending) -> dict[Word, set[K]]:
        keys = defaultdict(set)
        for key in self._by_ending[ending]:
            for word in _words_in(os.path.dirname(self.paths[key])):
                keys[word].add(key)
        return keys

    def _sharing_words(self, ending: Ending, folder: str) -> list[K]:
        """Narrow the keys down by each word, the rarest first, unless that would leave none."""
        by_word, chosen = self._by_word(ending), set[K]()
        for keys in sorted((by_word.get(word, set()) for word in _words_in(folder)), key=len):
            chosen = (chosen & keys) or chosen or keys
        return sorted(chosen, key=self.paths.__getitem__)

    def _spelled_alike(self, keys: list[K], path: str, length: int) -> list[K]:
        for spell in (str, without_suffix):
            end = parts_of(spell(path))[-length:]
            if alike := [key for key in keys if parts_of(spell(self.paths[key]))[-length:] == end]:
                return alike
        return keys


class ImageIndex(NameIndex[Id]):
    """The images of a COCO file, by their file names."""

    def __init__(self, images: Mapping[Id, Record]) -> None:
        super().__init__({key: image['file_name'] for key, image in images.items()})

    def can_be(self, path: str, key: Id) -> bool:
        return key in self.closest(path)[0]


@lru_cache(4096)
def _words_in(folder: str) -> tuple[Word, ...]:
    counts = Counter(re.findall(r'[^\W_]+', fold(folder)))
    return tuple((word, n) for word, count in counts.items() for n in range(count))
