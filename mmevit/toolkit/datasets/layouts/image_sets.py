"""Pascal VOC's ImageSets, and a list of images that is given by itself."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ....coco.paths import is_within
from ....utils.errors import InputError
from ..dataset import Dataset
from ..files import stem_of, suffix_of, with_suffix
from ..formats import png_masks, voc
from ..notes import Caution
from ..source import Pair, Source
from ..split_names import STANDARD, WHOLE, in_order, refuse_unmatched, split_called, split_in
from ..summary import Layout, SplitSource
from .folders import find_label_files
from .pairing import list_reader, missing_rows, pair_files
from .per_image import read_pairs


def root_of(file: str) -> str | None:
    """Return the folder that holds ImageSets, if the file is one of the lists in there."""
    folder = os.path.dirname(file)
    for candidate in (folder, os.path.dirname(folder)):
        if suffix_of(file) == '.txt' and os.path.basename(candidate).lower() == 'imagesets':
            return os.path.dirname(candidate)
    return None


def has_labels(source: Source, root: str) -> bool:
    masks = png_masks.mask_files(replace(source, root=root), by_name=False)
    return bool(masks) or any(map(voc.detect, with_suffix(source.index.below(root), '.xml')))


def read(source: Source, roots: Sequence[str], asked: str | None) -> Dataset:
    """Read VOC's or CVAT's lists. Several roots, such as VOC2007 and VOC2012, are joined."""
    splits: dict[str, list[Pair]] = defaultdict(list)
    folders, missing = [], []
    for root in roots:
        part = replace(source, root=root)
        asked, pairs, folder = _voc_pairs(part, asked)  # the first root's format holds for all
        folders.append(folder)
        lists_folder, reader = _lists_folder(part, asked), list_reader(pairs)
        listed: dict[str, list[Pair]] = defaultdict(list)
        for name, file in _named_lists(source.index.listing(lists_folder).files):
            _, keys, unknown = reader.read(file)
            if not keys and name in STANDARD:
                refuse_unmatched(file, unknown)
            listed[name] += keys
            if keys or name in STANDARD:
                missing += missing_rows(source, unknown)
        if not (ordered := in_order(listed)):
            raise InputError(
                f'The lists in {lists_folder} name none of the labelled images, such as that of '
                f'{pairs[0].label_file}. Correct them, or remove them.'
            )
        taken = {pair for name in STANDARD for pair in ordered.get(name, ())}
        if ordered.keys() <= {'val', 'test'}:  # only what is held out is listed
            ordered['train'] = [pair for pair in pairs if pair not in taken]
        for name, own in ordered.items():
            splits[name] += [p for p in dict.fromkeys(own) if name in STANDARD or p not in taken]
    source.note(Caution.NOT_THERE, dict.fromkeys(missing))
    layout = Layout(str(asked), SplitSource.DECLARED, lists_folder)
    return read_pairs(source, layout, in_order(splits), os.path.commonpath(folders))


def read_one_list(source: Source, file: str, asked: str | None) -> Dataset:
    """Read the images that one list names, as a dataset of one split."""
    source.seen += source.files
    if root_of(file) and has_labels(source, source.root):
        format, pairs, folder = _voc_pairs(source, asked)
    else:
        format, files = find_label_files(source, asked)
        if format == 'coco':
            raise InputError(
                f'{file} lists images whose labels are in {files[0]}. Give that file or its '
                'folder, and choose the split with --split.'
            )
        pairs, folder = pair_files(source, format, files)
    _, keys, unknown = list_reader(pairs).read(file)
    missing = missing_rows(source, unknown)
    if missing or not keys:
        row = [*missing, *unknown, 'nothing'][0]
        raise InputError(
            f'{file} lists {row!r}, which has no label file or is missing. Correct that row.'
        )
    splits = {split_called(stem_of(file)) or WHOLE: keys}
    return read_pairs(source, Layout(format, SplitSource.DECLARED, file), splits, folder)


def _voc_pairs(source: Source, asked: str | None) -> tuple[str, list[Pair], str]:
    """Return the format, the pairs, and the folder from which the images' names start."""
    annotations = source.index.locate(os.path.join(source.root, 'Annotations'))
    images = source.index.locate(os.path.join(source.root, 'JPEGImages'))
    xml_files = with_suffix(source.index.below(annotations), '.xml') if annotations else []
    masks = png_masks.mask_files(source, by_name=asked == 'masks')
    format = asked or ('masks' if png_masks.only_names_masks(xml_files, masks) else 'voc')
    files = dict(voc=xml_files, masks=masks).get(format) or find_label_files(source, format)[1]
    has_images = images and source.images_below(images)
    pairs, folder = pair_files(source, format, files, images if has_images else None)
    is_inside = not source.images and is_within(folder, source.root)
    return format, pairs, source.root if is_inside else folder


def _lists_folder(source: Source, format: str) -> str:
    """Return the folder of the lists. VOC has one for each of its tasks."""
    tasks = ('Segmentation', 'Main') if format == 'masks' else ('Main', '', 'Segmentation')
    top = str(source.index.locate(os.path.join(source.root, 'ImageSets')))
    wanted = [source.index.locate(os.path.normpath(os.path.join(top, task))) for task in tasks]
    folders = [*filter(None, wanted), top, *source.index.listing(top).folders]
    return next((f for f in folders if with_suffix(source.index.listing(f).files, '.txt')), top)


def _named_lists(files: Sequence[str]) -> list[tuple[str, str]]:
    """Return each list with its split. A class's list, as dog_val.txt, yields to val.txt."""
    lists = with_suffix(files, '.txt')
    stems = set(map(stem_of, lists))
    own = {split_called(stem) or stem for stem in stems}
    named = []
    for file in lists:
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
