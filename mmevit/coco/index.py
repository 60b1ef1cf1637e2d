"""The files on the disk, listed once, and the one rule by which a name finds its file."""

import os
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from itertools import takewhile
from typing import Generic, TypeVar

from .images import EXTENSIONS

K = TypeVar('K')
Word = tuple[str, int]  # and how often it came before in the path
OUR_DRAWINGS = ('.drawn.jpg', '.drawn.mp4', '.drawn.partial.mp4', '.labels.png')
SUFFIXES = {*EXTENSIONS, '.json', '.txt', '.xml'}  # after any other dot, the name goes on


def fold(name: str) -> str:
    """Windows and macOS ignore letter case, and macOS stores accents apart from their letters."""
    return unicodedata.normalize('NFC', name).casefold()


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def without_suffix(path: str) -> str:
    start, suffix = os.path.splitext(path)
    return start if suffix.lower() in SUFFIXES else path


def stem_of(path: str) -> str:
    return fold(without_suffix(os.path.basename(path)))


def parts_of(path: str) -> list[str]:
    return [part for part in path.replace('\\', '/').split('/') if part not in ('', '.')]


def with_suffix(files: Iterable[str], *suffixes: str) -> list[str]:
    return [file for file in files if suffix_of(file) in suffixes]


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ''))


def shared_length(lists: Sequence[Sequence[str]]) -> int:
    """How many items all the lists start with."""
    columns = zip(*lists, strict=False)
    return sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, columns))


def real_paths(paths: Iterable[str]) -> list[str]:
    """Without links, so that two ways to one file compare equal."""
    real_folder = cache(os.path.realpath)
    return [
        os.path.realpath(path)
        if os.path.islink(path)
        else os.path.join(real_folder(os.path.dirname(path)), os.path.basename(path))
        for path in paths
    ]


class Listing:
    """The entries of one folder."""

    def __init__(self, folder: str) -> None:
        self.files: list[str] = []
        self.folders: list[str] = []
        self.names: set[str] = set()
        self.is_readable = True
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    self._add(entry)
        except (OSError, ValueError):
            self.is_readable = False
        self.files.sort()
        self.folders.sort()

    def _add(self, entry: os.DirEntry) -> None:
        self.names.add(entry.name)
        if entry.name.startswith('.') or entry.name.endswith(OUR_DRAWINGS):
            return  # such as macOS's copies and .git
        if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
            self.folders.append(entry.path)
        elif entry.is_symlink() or entry.is_file():
            self.files.append(entry.path)

    @cached_property
    def folded(self) -> dict[str, str]:
        return {fold(name): name for name in sorted(self.names)}


class FileIndex:
    """Reads each folder once, when it is first asked about."""

    def __init__(self) -> None:
        self.listing = cache(Listing)
        self.below = cache(self._below)
        self.unreadable: set[str] = set()
        self._locate_folder = cache(self.locate)
        self._folders_meant = cache(lambda *args: list(self._tails(*args)))

    def _below(self, top: str) -> list[str]:
        """The files at any depth. Each link is followed once, unless it leads to a folder above."""
        files, followed, waiting = [], set(), [(top, os.path.realpath(top))]
        while waiting:
            folder, real = waiting.pop()
            listing = self.listing(folder)
            files += listing.files
            if not listing.is_readable:
                self.unreadable.add(folder)
            for child in listing.folders:
                place = target = os.path.join(real, os.path.basename(child))
                if os.path.islink(child):
                    target = os.path.realpath(child)
                    if place in followed or is_within(real, target) or is_within(top, target):
                        continue
                    followed.add(place)
                waiting.append((child, target))
        return sorted(files, key=lambda file: file.split(os.sep))

    def locate(self, path: str) -> str | None:
        """An absolute path as the disk spells it, if it is there in any letter case."""
        parent, name = os.path.split(path)
        if not name:
            return path
        if not (folder := self._locate_folder(parent)):
            return None
        listing = self.listing(folder)
        if not listing.is_readable:
            return path if os.path.exists(path) else None
        found = name if name in listing.names else listing.folded.get(fold(name))
        return os.path.join(folder, found) if found else None

    def resolve(self, stated: str, *bases: str) -> str | None:
        """The file or folder that a path in a label file means, from the first base that has it.

        Leading folders that are not there are dropped, as they belong to another machine.
        """
        folder, name = posixpath.split(posixpath.normpath(stated.replace('\\', '/')))
        for base in bases:
            for meant in self._folders_meant(folder, base):
                if found := self.locate(os.path.normpath(os.path.join(meant, name))):
                    return found
        return None

    def _tails(self, stated: str, base: str) -> Iterator[str]:
        parts = parts_of(stated)
        for tail in dict.fromkeys([stated, *('/'.join(parts[i:]) for i in range(len(parts) + 1))]):
            if folder := self._locate_folder(os.path.abspath(os.path.join(base, tail))):
                yield folder
                if not os.path.isabs(tail) and not tail.startswith('..'):
                    return  # its own folder is there, so a namesake elsewhere is another file


class NameIndex(Generic[K]):
    """Compares paths from their ends, as their leading folders differ.

    With `by_stem`, suffixes do not count, and namesakes are told apart by the words in their
    folders' names: the row val/a of a list names val/images/a.jpg.
    """

    def __init__(self, paths: Mapping[K, str], by_stem: bool = False) -> None:
        self.paths, self.by_stem = paths, by_stem
        self._all = _Group(self, list(paths), 0)

    def parts(self, path: str) -> list[str]:
        """The last one first."""
        return parts_of(fold(without_suffix(path) if self.by_stem else path))[::-1]

    def closest(self, path: str) -> tuple[list[K], int]:
        """The keys whose paths share the longest end with `path`, and that end's length."""
        group, parts = self._all, self.parts(path)
        while (not group.depth or len(group.keys) > 1) and group.depth < len(parts):
            if not (deeper := group.by_next_part.get(parts[group.depth])):
                break
            group = deeper
        if not group.depth:
            return [], 0
        if len(group.keys) == 1:
            own = self.parts(self.paths[group.keys[0]])
            return group.keys, shared_length([parts, own])
        keys = group.by_next_part.get('', group).keys  # a path that is all matched comes first
        if len(keys) > 1 and self.by_stem:
            keys = group.sharing_words(words_in(os.path.dirname(path)))
        if 1 < len(keys) < 10:  # the few that differ only in their letter case or suffix
            keys = self._spelt_alike(keys, path, group.depth)
        return keys, group.depth

    def _spelt_alike(self, keys: list[K], path: str, length: int) -> list[K]:
        for spell in (str, without_suffix):
            end = parts_of(spell(path))[-length:]
            if alike := [key for key in keys if parts_of(spell(self.paths[key]))[-length:] == end]:
                return alike
        return keys


class _Group(Generic[K]):
    """The paths that share their last `depth` parts. It is divided when a search first needs it."""

    def __init__(self, index: NameIndex[K], keys: list[K], depth: int) -> None:
        self.index, self.keys, self.depth = index, keys, depth

    @cached_property
    def by_next_part(self) -> dict[str, '_Group[K]']:
        members = defaultdict(list)
        for key in self.keys:
            parts = self.index.parts(self.index.paths[key])
            members[parts[self.depth] if self.depth < len(parts) else ''].append(key)
        return {part: _Group(self.index, keys, self.depth + 1) for part, keys in members.items()}

    @cached_property
    def by_word(self) -> dict[Word, set[int]]:
        positions = defaultdict(set)
        for position, key in enumerate(self.keys):
            for word in words_in(os.path.dirname(self.index.paths[key])):
                positions[word].add(position)
        return positions

    def sharing_words(self, words: Iterable[Word]) -> list[K]:
        """Narrows from the rarest word on, which keeps the datasets small."""
        sets = sorted((self.by_word[word] for word in words if word in self.by_word), key=len)
        if not sets:
            return self.keys
        chosen = sets[0]
        for positions in sets[1:]:
            chosen = chosen & positions or chosen
        return [self.keys[position] for position in sorted(chosen)]


@lru_cache(4096)
def words_in(folder: str) -> tuple[Word, ...]:
    counts = Counter(re.findall(r'[^\W_]+', fold(folder)))
    return tuple((word, n) for word, count in counts.items() for n in range(count))
