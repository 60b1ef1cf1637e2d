"""Tell the splits from the names of lists, files and folders."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile
from typing import Generic, NamedTuple, TypeVar

from ...coco.paths import parts_of
from ...utils.errors import InputError, first_few
from .files import read_rows, stem_of
from .name_index import NameIndex

K = TypeVar('K')
STANDARD = ('train', 'val', 'test')
WHOLE, OTHERS = 'all', 'other'  # all images, and those that a dataset's splits leave over
WORDS = {
    'trainval': 'train[-_]?val(id)?',
    'train': 'train(ing)?',
    'val': 'val(id(ation)?)?',
    'test': 'test(ing)?',
}


@lru_cache(4096)
def split_in(name: str) -> str | None:
    """Return the split that a name mentions, as in instances_val2017 or TrainSet."""
    for split, word in WORDS.items():
        if re.search(rf'(?<![a-z]){word}(set|data|images)?(?![a-z])', name.lower()):
            return split
    return None


def split_called(name: str) -> str | None:
    """Return the split that has exactly this name, such as val for Validation."""
    return next((split for split, word in WORDS.items() if re.fullmatch(word, name.lower())), None)


def splits_in(paths: Sequence[Sequence[str]]) -> list[str | None]:
    """Return each path's split, by the outermost of its parts that not all paths share."""
    same = takewhile(lambda column: len(set(column)) == 1, zip(*paths, strict=False))
    shared = [column[0] for column in same]
    splits = [_first_split(parts[len(shared) :]) for parts in paths]
    return splits if any(splits) else [_first_split(shared[::-1])] * len(paths)


def _first_split(parts: Iterable[str]) -> str | None:
    return next(filter(None, map(split_in, parts)), None)


def in_order(splits: Mapping[str, list[K]]) -> dict[str, list[K]]:
    """Put train, val and test first, and drop empty splits. trainval fills a missing one."""
    found = dict(splits)
    both = found.pop('trainval', [])
    for missing, other in (('train', 'val'), ('val', 'train')):
        if both and not found.get(missing):
            taken = set(found.get(other, ()))
            found[missing] = [key for key in both if key not in taken]
    return {name: found[name] for name in dict.fromkeys([*STANDARD, *found]) if found.get(name)}


def by_folders(paths: Mapping[K, str]) -> dict[str, list[K]]:
    """Split by folder names. Where only held-out folders are named, the rest is for training."""
    splits = defaultdict(list)
    names = splits_in([parts_of(path)[:-1] for path in paths.values()])
    for key, name in zip(paths, names, strict=True):
        splits['train' if name == 'trainval' else name or WHOLE].append(key)
    if splits.keys() == {'train', WHOLE}:  # such as the class folders bus, car and train
        return {WHOLE: list(paths)}
    if len(splits) > 1:
        splits[OTHERS if 'train' in splits else 'train'] = splits.pop(WHOLE, [])
    return in_order(splits)


class Listed(NamedTuple):
    file: str
    keys: list
    unknown: list[str]  # rows that name none


class ListReader(Generic[K]):
    """Reads text files with an image's name or path on each row."""

    def __init__(self, paths: Mapping[K, str]) -> None:
        self.index = NameIndex(paths, by_stem=True)

    def read(self, file: str) -> Listed:
        listed = Listed(file, [], [])
        for row in read_rows(file):
            if (key := self.find(row, file)) is not None:
                listed.keys.append(key)
            elif not row.startswith('#'):
                listed.unknown.append(row)
        return listed._replace(keys=list(dict.fromkeys(listed.keys)))

    def find(self, row: str, file: str) -> K | None:
        """Return the key of the image that a row of `file` names."""
        # A second column holds VOC's flag for one class, or the path of the label file.
        for name in (row, re.sub(r'[\s,;]+(-?\d+|\S+\.(xml|png|txt|json))$', '', row, flags=re.I)):
            name = name.strip('"')
            keys = self.index.closest(name)[0]
            if len(keys) > 1:
                keys = self.index.closest(f'{stem_of(file)}/{name}')[0]
            paths = [self.index.paths[key] for key in keys]
            if len(set(paths)) > 1:
                raise InputError(
                    f'{file} lists {row!r}, which could be any of {first_few(paths)}. '
                    'Give its path there.'
                )
            if keys and not in_other_splits(name, paths[0]):
                return keys[0]
        return None

    def split_lists(self, files: Iterable[str], must_match: bool = True) -> dict[str, Listed]:
        """Return for each split the longest of the lists that are named after it."""
        exact, loose = defaultdict(list), defaultdict(list)  # as val.txt, and as my_val.txt
        for file in files:
            if split := split_called(stem_of(file)):
                exact[split].append(self.read(file))
            elif split := split_in(stem_of(file)):
                with suppress(InputError):  # it may be anything, such as a training log
                    loose[split].append(self.read(file))
        best = {}
        for candidates in (loose, exact):  # the later replace the earlier
            for split, lists in candidates.items():
                longest = max(lists, key=lambda listed: len(listed.keys))
                if longest.keys:
                    best[split] = longest
        for split in exact.keys() - best.keys():
            # A lone test.txt may be anything, and one label file may be of another split.
            if must_match and (best or split != 'test'):
                for listed in exact[split]:
                    refuse_unmatched(listed.file, listed.unknown)
        return best


def folder_of(lists: Mapping[str, Listed]) -> str:
    return os.path.dirname(min(listed.file for listed in lists.values()))


def refuse_unmatched(file: str, rows: Sequence[str]) -> None:
    """Refuse a split's list that names no image, as those that it means would be trained on."""
    if rows:
        raise InputError(
            f'None of the rows of {file} ({first_few(rows)}) names a labelled image. '
            'Correct them, or remove the list.'
        )


def in_other_splits(first: str, second: str) -> bool:
    """Whether two paths lie in different splits, as images/val/0.jpg and images/train/0.jpg do."""
    ends = [{split_in(part) for part in parts_of(path)[-3:-1]} - {None} for path in (first, second)]
    return all(ends) and not ends[0] & ends[1]


def by_lists(lists: Mapping[str, Listed], keys: Iterable[K]) -> dict[str, list[K]]:
    """Split by lists. If only held-out images are listed, the others are for training."""
    splits = {split: listed.keys for split, listed in lists.items()}
    if not splits.keys() & {'train', 'trainval'}:
        held_out = {key for listed in splits.values() for key in listed}
        splits['train'] = [key for key in keys if key not in held_out]
    return in_order(splits)
