"""Folders that declare nothing. Their splits come from lists, or else from folder names."""

import os
from collections.abc import Sequence

from ....coco.images import EXTENSIONS
from ....coco.paths import is_within, parts_of
from ....utils.errors import InputError, first_few
from ..dataset import Dataset
from ..files import read_start, stem_of, suffix_of, with_suffix
from ..formats import FORMATS, format_of, png_masks
from ..notes import Caution
from ..source import Source
from ..split_names import WHOLE, by_folders, by_lists, folder_of
from ..summary import Layout, SplitSource
from .pairing import list_reader, missing_rows, pair_files
from .per_image import read_pairs


def read(source: Source, format: str, files: Sequence[str]) -> Dataset:
    source.seen += source.files
    pairs, folder = pair_files(source, format, files)
    other_files = sorted(set(with_suffix(source.files, '.txt')) - set(files))
    if lists := list_reader(pairs).split_lists(other_files):
        for listed in lists.values():
            source.note(Caution.NOT_THERE, missing_rows(source, listed.unknown))
        layout = Layout(format, SplitSource.LISTS, folder_of(lists))
        return read_pairs(source, layout, by_lists(lists, pairs), folder)
    splits = by_folders({p: _inside(p.image or p.label_file, folder) for p in pairs})
    if WHOLE in splits:
        splits = by_folders({p: _inside(p.label_file or p.image, folder) for p in pairs})
    kind = SplitSource.WHOLE if WHOLE in splits else SplitSource.NAMES
    return read_pairs(source, Layout(format, kind), splits, folder)


def read_one_file(source: Source, format: str, file: str) -> Dataset:
    """Read one image's label file. Those beside it still decide the classes and the first pixel."""
    pairs, folder = pair_files(source, format, [file])
    beside = source.index.listing(source.root).files
    source.label_files += [each for each in beside if format_of(each) == format]
    source.seen = [file]
    return read_pairs(source, Layout(format, SplitSource.WHOLE), {WHOLE: pairs[:1]}, folder)


def find_label_files(source: Source, asked: str | None) -> tuple[str, list[str]]:
    """Return the format of the labels below the root, and their files."""
    found: dict[str, list[str]] = {format: [] for format in FORMATS}
    for file in source.files:
        if format := format_of(file):
            found[format].append(file)
    images = with_suffix(source.index.below(source.images or source.root), *EXTENSIONS)
    stems = set(map(stem_of, images))
    if any(found[format] for format in FORMATS if format != 'yolo') and not asked:
        # Beside other labels, rows of numbers that belong to no image are something else.
        found['yolo'] = [file for file in found['yolo'] if stem_of(file) in stems]
    found['masks'] = png_masks.mask_files(source, asked == 'masks' or not any(found.values()))
    if not asked and png_masks.only_names_masks(found['voc'], found['masks']):
        found['voc'] = []
    present = {kind: files for kind, files in found.items() if files and asked in (None, kind)}
    if not present:
        raise InputError(
            f'{source.root} holds no {asked or "COCO, VOC, YOLO, labelme or PNG mask"} labels. '
            f'{_remedy(source.files)}'
        )
    if len(present) > 1:
        kinds = ' and '.join(f'{kind} ({files[0]})' for kind, files in present.items())
        raise InputError(
            f'{source.root} holds labels in several formats: {kinds}. Give the folder or the file '
            'of one, or choose with --format.'
        )
    ((format, files),) = present.items()
    if format in ('coco', 'masks'):
        return format, files
    return format, _with_damaged(files, with_suffix(source.files, suffix_of(files[0])), stems)


def _with_damaged(known: list[str], candidates: list[str], stems: set[str]) -> list[str]:
    """Add the empty and the damaged label files, which are known by their names and folders."""
    chosen, folders = set(known), set(map(os.path.dirname, known))

    def is_label_file(file: str) -> bool:
        folder = os.path.dirname(file)
        return (
            folder in folders
            or bool({'labels', 'annotations'} & set(parts_of(folder.lower())[-2:]))
            or not read_start(file).strip()
        )

    return [f for f in candidates if f in chosen or (stem_of(f) in stems and is_label_file(f))]


def _remedy(files: Sequence[str]) -> str:
    if cvat := [f for f in with_suffix(files, '.xml') if '<annotations>' in read_start(f, 200)]:
        return f"{first_few(cvat)} is in CVAT's own format: export it as COCO."
    if any('segmentationclass' in file.lower() for file in files):
        return 'SegmentationClass holds semantic masks: export SegmentationObject too.'
    return 'Give the folder that the labelling tool wrote.'


def _inside(path: str, folder: str) -> str:
    return path[len(folder) :] if is_within(path, folder) else os.sep.join(parts_of(path)[-3:])
