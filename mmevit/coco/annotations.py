"""The checked content of an annotation file."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..utils.console import warn
from ..utils.errors import InputError, first_few
from .images import Size
from .metainfo import match_names
from .notes import Note
from .values import Id

Record = dict[str, Any]


@dataclass
class Annotations:
    """Records in COCO's form. The tables are keyed by `id_key`; `id` is the user's own.

    An annotation's `image_id` and `category_id` are such keys. Categories that share a name
    share one record, which has the id that the annotations use most.
    """

    path: str
    images: dict[Id, Record] = field(default_factory=dict)
    categories: dict[Id, Record] = field(default_factory=dict)
    annotations: list[Record] = field(default_factory=list)
    notes: Counter[Note] = field(default_factory=Counter)
    credits: Record = field(default_factory=dict)  # the file's `info` and `licenses`
    is_whole_file: bool = False  # whether reading `path` as COCO gives just these labels
    has_own_ids: bool = True  # or else its format has none, and reading numbered it

    @property
    def is_official(self) -> bool:
        first = next(iter(self.images.values()))
        return 'cocodataset.org' in str(first.get('coco_url'))

    def class_counts(self) -> dict[str, int]:
        """Return the number of annotations of each category, in the file's order."""
        counts = dict.fromkeys((c['name'] for c in self.categories.values()), 0)
        for key, count in Counter(a['category_id'] for a in self.annotations).items():
            counts[self.categories[key]['name']] += count
        return counts

    def by_image(self) -> dict[Id, list[Record]]:
        annotations: dict[Id, list[Record]] = {key: [] for key in self.images}
        for annotation in self.annotations:
            annotations[annotation['image_id']].append(annotation)
        return annotations

    def class_of(self, annotation: Record) -> str:
        return self.categories[annotation['category_id']]['name']

    def report(self) -> None:
        """Warn of the notes. mmengine logs a repeated warning once, so it may be called twice."""
        if lines := [f'{note.describe(count)}.' for note, count in (+self.notes).items()]:
            warn('\n  '.join([f'{os.path.abspath(self.path)}:', *lines]))

    def match_classes(self, classes: Sequence[str]) -> list[Record | None]:
        """Return the category of each of a config's classes, matched by name."""
        if repeated := [name for name, count in Counter(classes).items() if count > 1]:
            raise InputError(f'metainfo.classes repeats {first_few(repeated)}. List each once.')
        by_name = {category['name']: category for category in self.categories.values()}
        names = match_names(classes, list(by_name))
        absent = [repr(c) for c, name in zip(classes, names, strict=True) if name is None]
        matched = set(names)
        counts = self.class_counts().items()
        others = [f'{name!r} ({n})' for name, n in counts if n and name not in matched]
        where = os.path.abspath(self.path)
        if absent and (others or not any(names)):
            raise InputError(
                f"{where} has no category for the config's {first_few(absent)}. Its own unmatched "
                f'categories are: {first_few(others or list(by_name), 8)}. Make metainfo.classes '
                'and the file agree, or let `mmevit new-config` write the config.'
            )
        pairs = zip(classes, names, strict=True)
        if renamed := [f'{name!r} as {c!r}' for c, name in pairs if name not in (None, c)]:
            warn(f'{where}: Read the category {first_few(renamed, 8)}.')
        if absent:
            warn(f'{where}: No category for {first_few(absent, 8)}, so AP does not include them.')
        if others:
            warn(f'{where}: Skipped the annotations of {first_few(others, 8)}: not in the config.')
        return [None if name is None else by_name[name] for name in names]

    def cat2label(self, classes: Sequence[str]) -> dict[Id, int]:
        """Return the position in `classes` of each category key that has one."""
        matched = enumerate(self.match_classes(classes))
        by_name = {category['name']: label for label, category in matched if category}
        return {k: by_name[c['name']] for k, c in self.categories.items() if c['name'] in by_name}


def normalize_name(name: str) -> str:
    """Use one kind of space and one form of each accent, as the others look the same."""
    return unicodedata.normalize('NFC', re.sub(r'[^\S\t\r\n]', ' ', name))


def size_of(image: Record) -> Size | None:
    return (image['width'], image['height']) if image['width'] else None
