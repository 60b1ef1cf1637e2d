"""Read a labelled dataset in any layout and format."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from ...coco.files import no_garbage_collection
from ...coco.images import EXTENSIONS
from ...coco.notes import Caution, Remark
from ...coco.options import AS_LABELLED, ImageOptions
from ...utils.errors import InputError, check_choice
from ...utils.files import FilePath
from .dataset import Dataset
from .files import real_paths, suffix_of, with_suffix
from .formats import FORMATS, format_of
from .layouts.finding import find_layout, is_labelled
from .layouts.layout import Layout, Search, is_voc_mask
from .split import Split
from .split_names import STANDARD
from .summary import LABEL_FILES, PICTURES, Reason


def read_dataset(
    source: FilePath,
    images: FilePath | None = None,
    format: str | None = None,
    *,
    need_images: bool = True,
    image_options: ImageOptions = AS_LABELLED,
) -> Dataset:
    """Find the layout, let its format read the labels, and note what became of every file.

    Args:
        source: A folder, a file that declares a layout, a list of images, or one label file.
        images: The folder of the images, if it cannot be found.
        format: Which labels to read, where a folder holds several kinds.
        need_pictures: Check the images of each split that is asked for.
    """
    check_choice('format', format, (None, *FORMATS))
    source = os.fspath(source)
    if not os.path.exists(source):
        raise InputError(f'{source} does not exist. Give a label file, or a folder of them.')
    if images and not os.path.isdir(images):
        raise InputError(f'{images} is not a folder. Give --images the folder of the images.')
    with no_garbage_collection():
        folder = os.path.abspath(images) if images else None
        search, layout = find_layout(os.path.abspath(source), folder, format)
        data = FORMATS[layout.format].read(search, layout, source, image_options)
        remarks = [
            *data.remarks,
            *layout.remarks,
            *Remark.naming(Caution.UNREADABLE, sorted(search.index.unreadable)),
            *Remark.naming(Caution.TWO_SPLITS, _in_several(data.splits)),
        ]
        return replace(
            data,
            found=_found(search, layout, data),
            remarks=remarks,
            absent=layout.absent,
            pictures=image_options if need_images else None,
        )


def holds_labels(path: FilePath) -> bool:
    """Whether a file or folder is a labelled dataset, or only images."""
    if not os.path.isdir(path):
        return suffix_of(os.fspath(path)) in ('.data', '.json', '.txt', '.xml', '.yaml', '.yml')
    return is_labelled(os.path.abspath(path))


def _in_several(splits: Mapping[str, Split]) -> list[str]:
    at_hand = [split for name, split in splits.items() if name in STANDARD and split.images]
    counts = Counter(path for split in at_hand for path in set(real_paths(split.paths())))
    return sorted(path for path, count in counts.items() if count > 1)


def _found(search: Search, layout: Layout, data: Dataset) -> dict[str, dict[str, Reason]]:
    """Every image and label file, with what it is set aside for if no split uses it."""
    pictures = {path for split in data.splits.values() if split.images for path in split.paths()}
    label_files = {file for files in data.label_files.values() for file in files}
    files, own = layout.files, set(layout.label_files)
    unnamed = Reason.NOT_NAMED
    if layout.format == 'coco':
        folders = sorted(set(map(os.path.dirname, pictures)))
        beside = [file for folder in folders for file in search.index.listing(folder).files]
        files = files + with_suffix(beside, *EXTENSIONS)
        pictures &= set(beside)
        unnamed = Reason.NOT_LISTED

    found: dict[str, dict[str, Reason]] = {PICTURES: {}, LABEL_FILES: {}}
    for file in dict.fromkeys([*files, *sorted(pictures), *sorted(label_files)]):
        suffix = suffix_of(file)
        if file in pictures or file in label_files:
            found[PICTURES if file in pictures else LABEL_FILES][file] = Reason.LEFT_OUT
        elif file in own:
            found[LABEL_FILES][file] = layout.reasons.get(file, Reason.NOT_NAMED)
        elif suffix in EXTENSIONS and not is_voc_mask(file):
            found[PICTURES][file] = layout.reasons.get(file, unnamed)
        elif suffix in ('.json', '.xml', '.png') or (suffix == '.txt' and format_of(file)):
            found[LABEL_FILES][file] = Reason.OTHER_FORMAT
    return found
