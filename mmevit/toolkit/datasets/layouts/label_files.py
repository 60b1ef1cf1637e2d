"""Tell the label files of each format from the other files in a folder."""

import os
from collections.abc import Sequence

from ....coco.images import EXTENSIONS
from ....coco.paths import parts_of
from ....utils.errors import InputError, first_few
from ..files import read_start, stem_of, with_suffix
from ..formats import FORMATS, format_of
from ..formats.png_masks import mask_files, only_names_masks
from .layout import Search

SUFFIXES = dict(voc='.xml', yolo='.txt', labelme='.json')


def label_files(search: Search, asked: str | None) -> tuple[str, list[str]]:
    """The format of the labels below a folder that declares none, and their files."""
    found: dict[str, list[str]] = {format: [] for format in FORMATS}
    for file in search.files:
        if format := format_of(file):
            found[format].append(file)
    pictures = with_suffix(search.index.below(search.images or search.root), *EXTENSIONS)
    stems = set(map(stem_of, pictures))
    if any(found[format] for format in FORMATS if format != 'yolo') and not asked:
        # Beside other labels, rows of numbers that are for no image are something else.
        found['yolo'] = [file for file in found['yolo'] if stem_of(file) in stems]
    found['masks'] = mask_files(search, by_name=asked == 'masks' or not any(found.values()))
    if not asked and only_names_masks(found['voc'], found['masks']):
        found['voc'] = []
    present = {kind: files for kind, files in found.items() if files and asked in (None, kind)}
    if not present:
        raise InputError(
            f'{search.root} holds no {asked or "COCO, VOC, YOLO, labelme or PNG mask"} labels. '
            f'{_remedy(search.files)}'
        )
    if len(present) > 1:
        kinds = ' and '.join(f'{kind} ({files[0]})' for kind, files in present.items())
        raise InputError(
            f'{search.root} holds labels in several formats: {kinds}. Give the folder or the file '
            'of one, or choose with --format.'
        )
    ((format, files),) = present.items()
    if format in SUFFIXES:
        files = _with_damaged(files, with_suffix(search.files, SUFFIXES[format]), stems)
    return format, files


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
