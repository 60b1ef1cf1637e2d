"""Pascal VOC's ImageSets, and a list that is given by itself."""

import os
from collections import defaultdict
from collections.abc import Sequence

from ....coco.notes import Caution, Remark
from ....coco.paths import is_within
from ....utils.errors import InputError
from ..files import stem_of, with_suffix
from ..formats import FORMATS, format_of
from ..formats.png_masks import mask_files, only_names_masks
from ..split_names import STANDARD, WHOLE, in_order, refuse_unmatched, split_called, split_in
from .folders import absent_rows, layout_of, lists_of
from .label_files import label_files
from .layout import Item, Layout, Search, SplitSource
from .pairing import Pairs


def list_layout(search: Search, file: str, asked: str | None) -> Layout:
    """The images that one list names."""
    if image_sets_root(file) and has_voc_labels(search, search.root):
        format, files, pairs = _voc_pairs(search, asked)
    else:
        format, files = label_files(search, asked)
        pairs = FORMATS[format].pair(search, files)
    _, keys, unknown = lists_of(pairs).read(file)
    absent = absent_rows(unknown, pairs)
    if not keys:
        absent = absent or unknown or ['nothing']
    if absent:
        raise InputError(
            f'{file} lists {absent[0]!r}, which has no label file or is missing. Correct that row.'
        )
    layout = layout_of(search, format, files, [pairs])
    layout.splits = {split_called(stem_of(file)) or WHOLE: keys}
    layout.kind, layout.declared_by = SplitSource.DECLARED, file
    return layout


def image_sets_layout(search: Search, roots: Sequence[str], asked: str | None) -> Layout:
    """VOC's and CVAT's lists. Several roots, such as VOC2007 and VOC2012, are joined."""
    splits: dict[str, list[Item]] = defaultdict(list)
    all_files, all_pairs, absent = [], [], []
    for root in roots:
        part = Search(root, search.images, search.index)
        asked, files, pairs = _voc_pairs(part, asked)  # the first root's format holds for all
        folder, lists = _image_sets(part, asked), lists_of(pairs)
        listed: dict[str, list[Item]] = defaultdict(list)
        for name, file in _named_lists(with_suffix(search.index.listing(folder).files, '.txt')):
            _, keys, unknown = lists.read(file)
            if not keys and name in STANDARD:
                refuse_unmatched(file, unknown)
            listed[name] += keys
            if keys or name in STANDARD:
                absent += absent_rows(unknown, pairs)
        if not (ordered := in_order(listed)):
            raise InputError(
                f'The lists in {folder} name none of the labelled images, such as '
                f'{pairs.items[0].label_file}. Correct them, or remove them.'
            )
        taken = {item for name in STANDARD for item in ordered.get(name, ())}
        if ordered.keys() <= {'val', 'test'}:  # only what is held out is listed
            ordered['train'] = [item for item in pairs.items if item not in taken]
        for name, items in ordered.items():
            splits[name] += [i for i in dict.fromkeys(items) if name in STANDARD or i not in taken]
        all_files += files
        all_pairs.append(pairs)
    layout = layout_of(search, str(asked), all_files, all_pairs)
    layout.splits, layout.kind, layout.declared_by = in_order(splits), SplitSource.DECLARED, folder
    layout.remarks += Remark.naming(Caution.NOT_THERE, dict.fromkeys(absent))
    return layout


def image_sets_root(file: str) -> str | None:
    """The folder that holds the ImageSets in which a list lies."""
    folder = os.path.dirname(file)
    for candidate in (folder, os.path.dirname(folder)):
        if os.path.basename(candidate).lower() == 'imagesets':
            return os.path.dirname(candidate)
    return None


def has_voc_labels(search: Search, root: str) -> bool:
    files = search.index.below(root)
    masks = mask_files(Search(root, None, search.index), by_name=False)
    return bool(masks) or any(format_of(file) == 'voc' for file in with_suffix(files, '.xml'))


def _voc_pairs(search: Search, asked: str | None) -> tuple[str, list[str], Pairs]:
    annotations = search.index.locate(os.path.join(search.root, 'Annotations'))
    pictures = search.index.locate(os.path.join(search.root, 'JPEGImages'))
    xml_files = with_suffix(search.index.below(annotations), '.xml') if annotations else []
    masks = mask_files(search, by_name=asked == 'masks')
    format = asked or ('masks' if only_names_masks(xml_files, masks) else 'voc')
    files = dict(voc=xml_files, masks=masks).get(format) or label_files(search, format)[1]
    has_images = pictures and search.images_below(pictures)
    pairs = FORMATS[format].pair(search, files, pictures if has_images else None)
    if not search.images and is_within(pairs.folder, search.root):
        pairs.folder = search.root
    return format, files, pairs


def _image_sets(search: Search, format: str) -> str:
    """The folder of the lists. VOC has one for each of its tasks."""
    tasks = ('Segmentation', 'Main') if format == 'masks' else ('Main', '', 'Segmentation')
    top = str(search.index.locate(os.path.join(search.root, 'ImageSets')))
    wanted = [search.index.locate(os.path.normpath(os.path.join(top, task))) for task in tasks]
    folders = [*filter(None, wanted), top, *search.index.listing(top).folders]
    return next((f for f in folders if with_suffix(search.index.listing(f).files, '.txt')), top)


def _named_lists(files: Sequence[str]) -> list[tuple[str, str]]:
    """Each list with its split. One of a class, like dog_val.txt, counts only without val.txt."""
    stems = set(map(stem_of, files))
    own = {split_called(stem) or stem for stem in stems}
    named = []
    for file in files:
        stem = stem_of(file)
        label, _, subset = stem.rpartition('_')
        if label and (split_called(subset) or subset in stems):
            if (name := split_called(subset) or subset) not in own:
                named.append((name, file))
        elif (split := split_in(stem)) and (split_called(stem) or split not in own):
            named.append((split, file))
        else:
            named.append((stem, file))
    return named
