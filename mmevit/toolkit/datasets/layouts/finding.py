"""Find the layout of the file or folder that a user gives."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext, suppress

from ....utils.errors import InputError, first_few
from ..files import FileIndex, read_start, stem_of, suffix_of
from ..formats import format_of
from ..formats.coco import coco_layout, declared_files, declaring_root
from ..formats.png_masks import mask_files
from ..formats.yolo import (
    Declaration,
    declared_layout,
    label_file_of,
    listed_images,
    read_darknet,
    read_ultralytics,
)
from ..formats.yolo_classes import USUAL_STEMS, YAML, may_be_data_yaml
from ..split_names import WHOLE, split_called
from .folders import file_layout, undeclared_layout
from .image_sets import has_voc_labels, image_sets_layout, image_sets_root, list_layout
from .label_files import label_files
from .layout import Layout, Search

READERS: dict[str, Callable[[str, FileIndex], Declaration]] = {
    **dict.fromkeys(YAML, read_ultralytics),
    '.data': read_darknet,
}


def find_layout(path: str, images: str | None, format: str | None) -> tuple[Search, Layout]:
    """`path` and `images` are absolute."""
    if os.path.isdir(path):
        search = Search(path, images)
        layout = _declared(search, format) or _undeclared(search, format)
        layout.files += search.files
        return search, layout
    root = image_sets_root(path) if suffix_of(path) == '.txt' else None
    search = Search(root or os.path.dirname(path), images)
    return search, _from_file(search, path, format)


def is_labelled(folder: str) -> bool:
    search = Search(folder, None)
    declares = any(suffix_of(f) in READERS and _declaration_in(search, f) for f in search.files)
    return declares or bool(mask_files(search, by_name=False)) or any(map(format_of, search.files))


def _from_file(search: Search, file: str, format: str | None) -> Layout:
    suffix = suffix_of(file)
    if suffix in READERS:
        declaration = READERS[suffix](file, search.index)
        if declaration.places:
            return declared_layout(search, declaration)
        layout = _undeclared(search, 'yolo')
        layout.classes = declaration.classes
        return layout
    own_format = 'voc' if suffix == '.xml' else format_of(file)
    if own_format and own_format != 'coco':
        return file_layout(search, own_format, file)
    if suffix != '.txt':
        return coco_layout(search, [file], is_declared=False)
    if format in (None, 'yolo') and not image_sets_root(file):
        bases = [search.root, os.path.dirname(search.root), os.getcwd()]
        pictures, unknown = listed_images(search, file, bases)
        if not unknown and any(label_file_of(picture, search.index) for picture in pictures):
            places = {split_called(stem_of(file)) or WHOLE: [file]}
            return declared_layout(search, Declaration(file, places, bases, None))
    return list_layout(search, file, format)


def _undeclared(search: Search, asked: str | None) -> Layout:
    format, files = label_files(search, asked)
    if format == 'coco':
        return coco_layout(search, files, is_declared=False)
    return undeclared_layout(search, format, files)


def _declared(search: Search, format: str | None) -> Layout | None:
    """The layout that is declared nearest to the top. At one depth: YOLO, VOC, then COCO."""
    yolo, voc, coco = defaultdict(list), defaultdict(set), defaultdict(list)
    for file in search.files:
        if suffix_of(file) in READERS:
            yolo[os.path.dirname(file).count(os.sep)].append(file)
        elif suffix_of(file) == '.txt' and (root := image_sets_root(file)):
            voc[root.count(os.sep)].add(root)
        elif suffix_of(file) == '.json' and (root := declaring_root(file)):
            coco[root.count(os.sep)].append(file)
    for depth in sorted({*yolo, *voc, *coco}):
        if format in (None, 'yolo') and (declaration := _one_declaration(search, yolo[depth])):
            return declared_layout(search, declaration)
        roots = [root for root in sorted(voc[depth]) if has_voc_labels(search, root)]
        if format in (None, 'voc', 'masks') and roots:
            return image_sets_layout(search, roots, format)
        if format in (None, 'coco') and (files := declared_files(coco[depth])):
            return coco_layout(search, files, is_declared=True)
    return None


def _one_declaration(search: Search, files: list[str]) -> Declaration | None:
    found = [each for file in files if (each := _declaration_in(search, file))]
    found = [each for each in found if each.count_found(search.index)] or found
    found = [each for each in found if stem_of(each.file) in USUAL_STEMS] or found
    found = [each for each in found if suffix_of(each.file) in YAML] or found
    if len({repr((d.places, d.bases, d.classes and d.classes.names)) for d in found}) > 1:
        raise InputError(
            f'{search.root} holds several data files: {first_few([each.file for each in found])}. '
            'Give the one to use.'
        )
    return found[0] if found else None


def _declaration_in(search: Search, file: str) -> Declaration | None:
    """Read a data.yaml or a Darknet file, or give None if it declares no set.

    A fault in the dataset's own file is an error. Another file may hold the settings of a training
    run, or an example in a copy of Darknet or YOLOv5, and counts only if its paths are there.
    """
    is_usual, is_on_top = stem_of(file) in USUAL_STEMS, os.path.dirname(file) == search.root
    is_yaml = may_be_data_yaml(file)
    if not (is_yaml or _sets_train(file)):
        return None
    is_own = (is_yaml or suffix_of(file) == '.data') and (is_usual or is_on_top)
    with nullcontext() if is_own else suppress(InputError):
        declaration = READERS[suffix_of(file)](file, search.index)
        leads_somewhere = declaration.count_found(search.index) and (is_own or declaration.classes)
        if declaration.places and (leads_somewhere or (is_own and is_on_top)):
            return declaration
    return None


def _sets_train(file: str) -> bool:
    return bool(re.search(r'^\s*train\s*[=:]', read_start(file, 10**5), re.M | re.I))
