"""COCO files: one for each split, in annotations/, in Roboflow's folders, or named after it."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ....coco.annotations import Annotations
from ....coco.images import EXTENSIONS
from ....coco.notes import Note
from ....coco.paths import fold, locate_images, parts_of
from ....utils.errors import InputError, first_few
from ..dataset import Dataset
from ..files import stem_of, suffix_of, with_suffix
from ..formats import coco
from ..notes import Caution, Remark
from ..source import Source
from ..split import Split, joined
from ..split_names import (
    OTHERS,
    WHOLE,
    ListReader,
    by_folders,
    by_lists,
    folder_of,
    in_order,
    split_called,
    split_in,
    splits_in,
)
from ..summary import Layout, SplitSource

ROBOFLOW = '_annotations.coco.json'
NO_OBJECTS = ('captions', 'image_info', 'panoptic', 'stuff')
SAMPLE = 20  # of a file's images, to find their folder by


def root_of(file: str) -> str | None:
    """Return the dataset's root, if a JSON file lies where COCO, CVAT or Roboflow put theirs."""
    folder, name = os.path.split(file)
    is_declared = name.lower() == ROBOFLOW or os.path.basename(folder).lower() == 'annotations'
    return os.path.dirname(folder) if is_declared and suffix_of(file) == '.json' else None


def instance_files(files: Sequence[str]) -> list[str]:
    """Return those that label objects. COCO's folder also holds captions and key points."""
    usual = [f for f in files if stem_of(f).startswith(('instances_', '_annotations.coco'))]
    others = (file for file in files if not stem_of(file).startswith(NO_OBJECTS))
    return usual or [file for file in others if coco.detect(file)]


def read(source: Source, files: Sequence[str], is_declared: bool) -> Dataset:
    """Read COCO files. They are declared if they lie where `root_of` expects them."""
    source.label_files += files
    by_split, is_alone = _by_split(source, files, is_declared), not is_declared and len(files) == 1
    splits, label_files, notes = {}, defaultdict(list), Counter[Note]()
    for name, own in by_split.items():
        parts, owners = [], dict[str, str]()
        for file in own:
            parts.append(part := _read_file(source, file, is_alone))
            notes.update(part.labels.notes)
            for path in part.paths():
                if part.images and (other := owners.setdefault(path, file)) != file:
                    raise InputError(f'{other} and {file} both label {path}. Give one of them.')
                label_files[path].append(file)
        splits[name] = joined(parts, source.name)
    if is_declared:
        layout = Layout('coco', SplitSource.DECLARED, os.path.commonpath(files))
    else:
        layout = Layout('coco', SplitSource.WHOLE if is_alone else SplitSource.NAMES)
    whole = None
    if sum(map(len, by_split.values())) == 1:
        (whole,) = splits.values()
        layout, splits = _splits_of_one_file(source, whole) or (layout, splits)
    return Dataset(source.name, layout, splits, whole, dict(label_files), Remark.counted(notes))


def _by_split(source: Source, files: Sequence[str], is_declared: bool) -> dict[str, list[str]]:
    """Group the files by the split that their names or folders mention."""
    paths = [parts_of(file[len(source.root) :]) for file in files]
    named = defaultdict(list)
    for file, split in zip(files, splits_in(paths), strict=True):
        if split or len(files) == 1:
            named[split or WHOLE].append(file)
        elif is_declared:
            named[_subset(file)].append(file)
    if 'trainval' in named:
        named.setdefault('train', named.pop('trainval'))
    for split, group in named.items():
        named[split] = [file for file in group if split_called(_subset(file))] or group
    if not is_declared and (not named or any(len(group) > 1 for group in named.values())):
        raise InputError(
            f'{source.root} holds several COCO files, and their names do not show one for each '
            f'split: {first_few(files)}. Name them train.json, val.json and test.json, or give '
            'one file.'
        )
    return in_order(named)


def _subset(file: str) -> str:
    """Return the name of the part of the dataset that a file holds, as in instances_Batch1.json."""
    folder, name = os.path.split(file)
    if name.lower() == ROBOFLOW:
        return fold(os.path.basename(folder))
    return stem_of(file).removeprefix('instances_')


def _read_file(source: Source, file: str, is_alone: bool) -> Split:
    labels = coco.read(source.name if os.path.abspath(source.name) == file else file)
    folders = _image_folders(source, file, labels, is_alone)
    if len(folders) != 1:
        source.note(Caution.WHICH_FOLDER, folders)
        return Split(labels, '')
    locate_images(labels, folders[0], source.index)
    split = Split(labels, folders[0])
    for folder in sorted(set(map(os.path.dirname, split.paths()))):
        source.seen += with_suffix(source.index.listing(folder).files, *EXTENSIONS)
    return split


class _Rank(NamedTuple):
    """How well a folder holds a sample of a file's images. The earlier fields count more."""

    is_named: bool  # after the file or its split
    as_stated: int  # images under their whole stated path
    found: int


def _image_folders(source: Source, file: str, labels: Annotations, is_alone: bool) -> list[str]:
    """Return the folder near a COCO file that holds its images, or several if they tie.

    Splits may reuse names, so a folder that is named after the file comes before a fuller one.
    Only a file that is read alone, with no layout to go by, also ties with a copy of that folder.
    """
    index, home = source.index, os.path.dirname(file)
    names = [image['file_name'] for image in labels.images.values()]
    sample = names[:: max(len(names) // SAMPLE, 1)]
    split = split_in(_subset(file)) or split_in(os.path.basename(home))

    def rank(folder: str) -> _Rank:
        found = [(name, index.resolve(name, folder)) for name in sample]
        inside = [(name, path) for name, path in found if path and path.startswith(folder)]
        whole = sum(path == os.path.normpath(os.path.join(folder, name)) for name, path in inside)
        own = [fold(part) for part in parts_of(folder[len(os.path.dirname(start)) :])[-2:]]
        is_named = _subset(file) in own or (split is not None and split in map(split_in, own))
        return _Rank(bool(inside) and is_named, whole, len(inside))

    for start in [source.images] if source.images else [home, os.path.dirname(home)]:
        if start in (source.images, home) and rank(start).found == len(sample):
            return [start]
        children = index.listing(start).folders
        deeper = [f for c in filter(_may_hold_splits, children) for f in index.listing(c).folders]
        ranks = {folder: rank(folder) for folder in (start, *children, *deeper)}
        top = max(ranks.values())
        is_given = start == source.images and ranks[start].found and not top.is_named
        if is_given or (top.found and ranks[start] == top):
            return [start]
        if top.found:
            copies = [f for f in children if is_alone and not split_in(os.path.basename(f))]
            best = [f for f, r in ranks.items() if r == top or (f in copies and r[1:] == top[1:])]
            return list({os.path.realpath(folder): folder for folder in best}.values())
    if source.images:
        return [source.images]
    return [home] if os.path.isabs(names[0]) and os.path.isfile(names[0]) else []


def _may_hold_splits(folder: str) -> bool:
    name = os.path.basename(folder).lower()
    return name in ('images', 'jpegimages', 'data') or split_called(name) is not None


def _splits_of_one_file(source: Source, whole: Split) -> tuple[Layout, dict[str, Split]] | None:
    """Split by the lists beside the file, or else by the folders in its images' names."""
    index, is_folder = source.index, os.path.isdir(source.name)
    if is_folder:
        nearby = source.files
    else:
        image_sets = index.locate(os.path.join(source.root, 'ImageSets'))
        nearby = index.listing(source.root).files + (index.below(image_sets) if image_sets else [])
    names = {key: image['file_name'] for key, image in whole.labels.images.items()}
    lists = ListReader(names).split_lists(with_suffix(nearby, '.txt'), must_match=is_folder)
    keys = by_lists(lists, names) if lists else by_folders(names)
    if 'train' not in keys or all(len(each) == len(names) for each in keys.values()):
        return None
    if others := names.keys() - {key for each in keys.values() for key in each}:
        keys[OTHERS] = list(others)
    splits = {name: whole.subset(each) for name, each in keys.items()}
    if lists:
        return Layout('coco', SplitSource.LISTS, folder_of(lists)), splits
    return Layout('coco', SplitSource.NAMES), splits
