"""Read a labelled dataset in any layout and format."""

import os
from collections import Counter, defaultdict
from dataclasses import replace

from ...coco.files import no_garbage_collection
from ...coco.images import EXTENSIONS
from ...coco.options import AS_LABELLED, ImageOptions
from ...utils.errors import InputError, check_choice
from ...utils.files import FilePath
from .dataset import Dataset
from .files import real_paths, suffix_of
from .formats import FORMATS, format_of, png_masks
from .layouts import coco_files, data_yaml, folders, image_sets
from .notes import Caution
from .source import Source, is_voc_mask
from .split_names import STANDARD
from .summary import IMAGES, LABEL_FILES, Reason


def read_dataset(
    path: FilePath,
    images: FilePath | None = None,
    format: str | None = None,
    *,
    need_images: bool = True,
    image_options: ImageOptions = AS_LABELLED,
) -> Dataset:
    """Read the labels of every split, and record what became of every file.

    Args:
        path: A folder, a data.yaml or Darknet file, a list of images, or one label file.
        images: The folder of the images, if it is not found automatically.
        format: The label format to read, if the folder holds several.
        need_images: Check the images of a split when that split is asked for.
    """
    check_choice('format', format, (None, *FORMATS))
    if not os.path.exists(path):
        raise InputError(f'{path} does not exist. Give a label file, or a folder of them.')
    if images and not os.path.isdir(images):
        raise InputError(f'{images} is not a folder. Give --images the folder of the images.')
    name, absolute = os.fspath(path), os.path.abspath(path)
    is_folder = os.path.isdir(path)
    root = absolute if is_folder else image_sets.root_of(absolute) or os.path.dirname(absolute)
    source = Source(name, root, os.path.abspath(images) if images else None, image_options.exif)
    with no_garbage_collection():
        data = _read_folder(source, format) if is_folder else _read_file(source, absolute, format)
        source.note(Caution.UNREADABLE, sorted(source.index.unreadable))
        source.note(Caution.TWO_SPLITS, _in_several_splits(data))
        return replace(
            data,
            found=_files_found(source, data),
            remarks=data.remarks + source.remarks,
            image_options=image_options if need_images else None,
        )


def holds_labels(path: FilePath) -> bool:
    """Whether a file or folder is a labelled dataset, as opposed to only images."""
    if not os.path.isdir(path):
        return suffix_of(os.fspath(path)) in ('.json', '.txt', '.xml', *data_yaml.SUFFIXES)
    source = Source(os.fspath(path), os.path.abspath(path))
    return (
        any(data_yaml.declaration_in(source, file) for file in source.files)
        or bool(png_masks.mask_files(source, by_name=False))
        or any(map(format_of, source.files))
    )


def _read_folder(source: Source, format: str | None) -> Dataset:
    """Read the folder by the shallowest file that defines its splits.

    That is a data.yaml, VOC's ImageSets or a COCO file, in this order at one depth. Without any,
    the splits come from image lists or folder names.
    """
    source.seen += source.files
    yolo, voc, coco = defaultdict(list), defaultdict(set), defaultdict(list)
    for file in source.files:
        if suffix_of(file) in data_yaml.SUFFIXES:
            yolo[os.path.dirname(file).count(os.sep)].append(file)
        elif root := image_sets.root_of(file):
            voc[root.count(os.sep)].add(root)
        elif root := coco_files.root_of(file):
            coco[root.count(os.sep)].append(file)
    for depth in sorted({*yolo, *voc, *coco}):
        if format in (None, 'yolo') and (declaration := data_yaml.choose(source, yolo[depth])):
            return data_yaml.read(source, declaration)
        roots = [root for root in sorted(voc[depth]) if image_sets.has_labels(source, root)]
        if format in (None, 'voc', 'masks') and roots:
            return image_sets.read(source, roots, format)
        if format in (None, 'coco') and (files := coco_files.instance_files(coco[depth])):
            return coco_files.read(source, files, is_declared=True)
    return _read_undeclared(source, format)


def _read_undeclared(source: Source, format: str | None) -> Dataset:
    format, files = folders.find_label_files(source, format)
    if format == 'coco':
        return coco_files.read(source, files, is_declared=False)
    return folders.read(source, format, files)


def _read_file(source: Source, file: str, format: str | None) -> Dataset:
    suffix = suffix_of(file)
    if suffix in data_yaml.SUFFIXES:
        declaration = data_yaml.read_declaration(source, file)
        if declaration.places:
            return data_yaml.read(source, declaration)
        source.class_file = declaration.class_file
        return _read_undeclared(source, 'yolo')
    own_format = 'voc' if suffix == '.xml' else format_of(file)
    if own_format and own_format != 'coco':
        return folders.read_one_file(source, own_format, file)
    if suffix != '.txt':
        return coco_files.read(source, [file], is_declared=False)
    may_be_yolo = format in (None, 'yolo') and not image_sets.root_of(file)
    if may_be_yolo and (listed := data_yaml.list_as_declaration(source, file)):
        return data_yaml.read(source, listed)
    return image_sets.read_one_list(source, file, format)


def _in_several_splits(data: Dataset) -> list[str]:
    splits = [split for name, split in data.splits.items() if name in STANDARD and split.images]
    counts = Counter(path for split in splits for path in set(real_paths(split.paths())))
    return sorted(path for path, count in counts.items() if count > 1)


def _files_found(source: Source, data: Dataset) -> dict[str, dict[str, Reason]]:
    """Return every image and label file, with the reason to give if it ends up in no split."""
    listed = {path for split in data.splits.values() if split.images for path in split.paths()}
    images = dict.fromkeys(filter(os.path.lexists, sorted(listed)), Reason.LEFT_OUT)
    used = {file for files in data.label_files.values() for file in files}
    label_files = dict.fromkeys(sorted(used), Reason.LEFT_OUT)
    own = set(source.label_files)
    unnamed = Reason.NOT_LISTED if data.layout.format == 'coco' else Reason.NOT_NAMED
    for file in dict.fromkeys(source.seen):
        suffix = suffix_of(file)
        if file in images or file in label_files:
            continue
        if file in own:
            label_files[file] = source.reasons.get(file, Reason.NOT_NAMED)
        elif suffix in EXTENSIONS and not is_voc_mask(file):
            images[file] = source.reasons.get(file, unnamed)
        elif suffix in ('.json', '.xml', '.png') or (suffix == '.txt' and format_of(file)):
            label_files[file] = Reason.OTHER_FORMAT
    return {IMAGES: images, LABEL_FILES: label_files}
