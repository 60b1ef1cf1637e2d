"""Sets that declare nothing: their splits come from lists, or else from folder names."""

import os
from collections.abc import Sequence

from ....coco.notes import Caution, Remark
from ....coco.paths import is_within, parts_of
from ..files import with_suffix
from ..formats import FORMATS, format_of
from ..split_names import WHOLE, Lists, by_folders, by_lists, folder_of
from .layout import Item, Layout, Search, SplitSource
from .pairing import Pairs


def undeclared_layout(search: Search, format: str, files: Sequence[str]) -> Layout:
    pairs = FORMATS[format].pair(search, files)
    layout = layout_of(search, format, files, [pairs])
    if lists := lists_of(pairs).among(_other_text_files(search, files)):
        layout.splits = by_lists(lists, pairs.items)
        layout.kind, layout.declared_by = SplitSource.LISTS, folder_of(lists)
        for listed in lists.values():
            layout.remarks += Remark.naming(Caution.NOT_THERE, absent_rows(listed.unknown, pairs))
        return layout
    by_image = {item: item.picture or item.label_file for item in pairs.items}
    by_label_file = {item: item.label_file or item.picture for item in pairs.items}
    for paths in (by_image, by_label_file):
        layout.splits = by_folders({i: _inside(path, pairs.folder) for i, path in paths.items()})
        if WHOLE not in layout.splits:
            layout.kind = SplitSource.NAMES
            break
    return layout


def file_layout(search: Search, format: str, file: str) -> Layout:
    """For one image's label file. Those beside it still decide the classes and first pixel."""
    pairs = FORMATS[format].pair(search, [file])
    beside = [f for f in search.index.listing(search.root).files if format_of(f) == format]
    layout = layout_of(search, format, [*dict.fromkeys([file, *beside])], [pairs])
    layout.splits, layout.files = {WHOLE: pairs.items[:1]}, [file]
    return layout


def layout_of(search: Search, format: str, files: Sequence[str], parts: Sequence[Pairs]) -> Layout:
    folder = os.path.commonpath([pairs.folder for pairs in parts])
    layout = Layout(
        format, SplitSource.WHOLE, {}, folder, files=[*search.files], label_files=[*files]
    )
    for pairs in parts:
        layout.files += pairs.pictures
        layout.reasons |= pairs.reasons
        layout.remarks += pairs.remarks
    return layout


def lists_of(pairs: Pairs) -> Lists[Item]:
    """A reader for lists of these images, whose names start from their common folder."""
    paths = {item: item.picture or item.label_file for item in pairs.items}
    folder = os.path.commonpath(list(set(map(os.path.dirname, paths.values()))))
    return Lists({item: _inside(path, folder) for item, path in paths.items()})


def _other_text_files(search: Search, label_files: Sequence[str]) -> list[str]:
    own = set(label_files)
    return [file for file in with_suffix(search.files, '.txt') if file not in own]


def _inside(path: str, folder: str) -> str:
    return path[len(folder) :] if is_within(path, folder) else os.sep.join(parts_of(path)[-3:])


def absent_rows(rows: Sequence[str], pairs: Pairs) -> list[str]:
    """The rows that name no image at all, not even one that lacks a label file."""
    unlabelled = Lists({path: path for path in pairs.pictures if path in pairs.reasons})
    return [row for row in rows if not unlabelled.index.closest(row)[0]]
