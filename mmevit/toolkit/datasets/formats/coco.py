"""COCO: a JSON file for each split, in annotations/, in Roboflow's folders, or named after it."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ....coco.annotations import Annotations, Record
from ....coco.files import read_json
from ....coco.notes import Caution, Note, Remark
from ....coco.options import ImageOptions
from ....coco.paths import fold, locate_images, parts_of
from ....coco.records import read_coco
from ....coco.values import Id, id_key
from ....utils.errors import InputError, first_few
from ....utils.files import FilePath, write_text
from ....version import __version__
from ..dataset import Dataset
from ..files import read_start, stem_of, with_suffix
from ..layouts.layout import Item, Layout, Search, SplitSource
from ..split import Split, joined
from ..split_names import (
    OTHERS,
    WHOLE,
    Lists,
    by_folders,
    by_lists,
    folder_of,
    in_order,
    split_called,
    split_in,
    splits_in,
)
from ..summary import Reason
from .set_writer import SetWriter

ROBOFLOW = '_annotations.coco.json'
NO_OBJECTS = ('captions', 'image_info', 'panoptic', 'stuff')
SAMPLE = 20  # of a file's images, to find their folder by


def detect(file: str) -> bool:
    start = read_start(file)
    if not start.lstrip().startswith('{'):
        return False
    if re.search(r'"images"\s*:\s*\[\s*{', start) and re.search('"(file_name|coco_url)"', start):
        return True  # without parsing what may be a gigabyte
    try:
        content = read_json(file)
    except InputError:
        return bool(re.search(r'"(images|annotations|categories)"\s*:\s*\[', start))
    return 'images' in content and bool(content.keys() & {'annotations', 'categories'})


def read(search: Search, layout: Layout, name: str, pictures: ImageOptions) -> Dataset:
    splits, label_files, notes = {}, defaultdict(list), Counter[Note]()
    for split, items in layout.splits.items():
        parts, owners = [], dict[str, str]()
        for _, file in items:
            as_given = name if os.path.abspath(name) == file else file
            part = _read_coco_file(search, layout, file, as_given)
            for path in part.paths():
                if part.images and (other := owners.setdefault(path, file)) != file:
                    raise InputError(f'{other} and {file} both label {path}. Give one of them.')
                label_files[path].append(file)
            notes.update(part.labels.notes)
            parts.append(part)
        splits[split] = joined(parts, name)
    whole = None
    if sum(map(len, layout.splits.values())) == 1:
        (whole,) = splits.values()
        splits = _splits_of_one_file(search, layout, whole, os.path.isdir(name)) or splits
    remarks = [Remark(note, count) for note, count in (+notes).items()]
    return Dataset(name, layout.origin(), splits, whole, dict(label_files), remarks)


def write(writer: SetWriter) -> None:
    for name, split in writer.splits.items():
        records = [picture.record for picture in writer.copy(name, f'images/{name}')]
        images = dict(zip(split.labels.images, records, strict=True))
        file = writer.folder / f'annotations/instances_{name}.json'
        write_coco(replace(split.labels, images=images), file)


def declaring_root(file: str) -> str | None:
    """The root of the dataset, if a JSON file lies where COCO, CVAT or Roboflow put theirs."""
    folder, name = os.path.split(file)
    is_declared = name.lower() == ROBOFLOW or os.path.basename(folder).lower() == 'annotations'
    return os.path.dirname(folder) if is_declared else None


def declared_files(files: Sequence[str]) -> list[str]:
    """Beside its instances, COCO's folder holds captions and key points."""
    usual = [f for f in files if stem_of(f).startswith(('instances_', '_annotations.coco'))]
    others = (file for file in files if not stem_of(file).startswith(NO_OBJECTS))
    return usual or [file for file in others if detect(file)]


def coco_layout(search: Search, files: Sequence[str], is_declared: bool) -> Layout:
    paths = [parts_of(file[len(search.root) :]) for file in files]
    named = defaultdict(list)
    for file, split in zip(files, splits_in(paths), strict=True):
        otherwise = _subset(file) if is_declared and len(files) > 1 else WHOLE
        named[split or otherwise].append(file)
    if 'trainval' in named:
        named.setdefault('train', named.pop('trainval'))
    if len(files) > 1 and not is_declared:
        named.pop(WHOLE, None)
    splits = {}
    for split, group in named.items():
        group = [file for file in group if split_called(_subset(file))] or group
        splits[split] = [Item('', file) for file in group]
    if not is_declared and (not splits or any(len(items) > 1 for items in splits.values())):
        raise InputError(
            f'{search.root} holds several COCO files, and their names do not show one for each '
            f'split: {first_few(files)}. Name them train.json, val.json and test.json, or give '
            'one file.'
        )
    if is_declared:
        kind = SplitSource.DECLARED
    else:
        kind = SplitSource.NAMES if len(files) > 1 else SplitSource.WHOLE
    declared_by = os.path.commonpath(files) if is_declared else ''
    layout = Layout('coco', kind, in_order(splits), search.root, declared_by, label_files=[*files])
    layout.reasons = dict.fromkeys(files, Reason.NOT_NAMED)
    return layout


def _subset(file: str) -> str:
    """The name of the part of the dataset that a file holds, as in instances_Batch1.json."""
    folder, name = os.path.split(file)
    if name.lower() == ROBOFLOW:
        return fold(os.path.basename(folder))
    return stem_of(file).removeprefix('instances_')


def lists_near(search: Search, is_folder: bool) -> list[str]:
    """The text files that may split a single COCO file."""
    if is_folder:
        return with_suffix(search.files, '.txt')
    image_sets = search.index.locate(os.path.join(search.root, 'ImageSets'))
    below = search.index.below(image_sets) if image_sets else []
    return with_suffix([*search.index.listing(search.root).files, *below], '.txt')


class _Fit(NamedTuple):
    """How well a folder holds a sample of a file's images. The earlier fields count more."""

    is_named: bool  # after the file or its split
    as_stated: int  # images under their whole stated path
    found: int


def image_folders(search: Search, file: str, labels: Annotations, is_alone: bool) -> list[str]:
    """The folder near a COCO file that holds its images, or several if they tie.

    Splits may reuse names, so a folder that is called after the file comes before a fuller one.
    Only a file that is read alone, with no layout to go by, also ties with a copy of that folder.
    """
    index, home = search.index, os.path.dirname(file)
    names = [image['file_name'] for image in labels.images.values()]
    sample = names[:: max(len(names) // SAMPLE, 1)]

    def rank(folder: str) -> _Fit:
        found = [(name, index.resolve(name, folder)) for name in sample]
        inside = [(name, path) for name, path in found if path and path.startswith(folder)]
        whole = sum(path == os.path.normpath(os.path.join(folder, name)) for name, path in inside)
        own = [fold(part) for part in parts_of(folder[len(os.path.dirname(start)) :])[-2:]]
        split = split_in(_subset(file)) or split_in(os.path.basename(home))
        is_named = _subset(file) in own or (split is not None and split in map(split_in, own))
        return _Fit(bool(inside) and is_named, whole, len(inside))

    starts = [search.images] if search.images else [home, os.path.dirname(home)]
    for start in starts:
        children = index.listing(start).folders
        deeper = [
            f for child in children if _may_hold_splits(child) for f in index.listing(child).folders
        ]
        if start in (search.images, home) and rank(start).found == len(sample):
            return [start]
        ranks = {folder: rank(folder) for folder in (start, *children, *deeper)}
        top = max(ranks.values())
        copies = [f for f in children if is_alone and not split_in(os.path.basename(f))]
        best = [
            folder
            for folder, own in ranks.items()
            if own == top or (folder in copies and own._replace(is_named=top.is_named) == top)
        ]
        if start == search.images and ranks[start].found and not top.is_named:
            return [start]
        if top.found and start in best:
            return [start]
        if top.found:
            return list({os.path.realpath(folder): folder for folder in best}.values())
    if search.images:
        return [search.images]
    return [home] if os.path.isabs(names[0]) and os.path.isfile(names[0]) else []


def _may_hold_splits(folder: str) -> bool:
    name = os.path.basename(folder).lower()
    return name in ('images', 'jpegimages', 'data') or split_called(name) is not None


def _read_coco_file(search: Search, layout: Layout, file: str, name: str) -> Split:
    labels = read_coco(name)
    objects = Counter(
        (a['image_id'], labels.class_of(a), *a['bbox'], a['area']) for a in labels.annotations
    )
    labels.notes[Caution.REPEATED] += len(labels.annotations) - len(objects)
    folders = image_folders(search, file, labels, is_alone=layout.kind == SplitSource.WHOLE)
    if len(folders) != 1:
        layout.remarks += Remark.naming(Caution.WHICH_FOLDER, folders)
        return Split(labels, '')
    locate_images(labels, folders[0], search.index)
    return Split(labels, folders[0])


def _splits_of_one_file(
    search: Search, layout: Layout, whole: Split, is_folder: bool
) -> dict[str, Split]:
    """By lists beside it, or by the folders in its images' names. Empty if neither splits it."""
    names = {key: image['file_name'] for key, image in whole.labels.images.items()}
    lists = Lists(names).among(lists_near(search, is_folder), is_whole_set=is_folder)
    keys = by_lists(lists, names) if lists else by_folders(names)
    if 'train' not in keys or all(len(each) == len(names) for each in keys.values()):
        return {}
    if others := names.keys() - {key for each in keys.values() for key in each}:
        keys[OTHERS] = list(others)
    layout.kind = SplitSource.LISTS if lists else SplitSource.NAMES
    layout.declared_by = folder_of(lists) if lists else ''
    return {split: whole.subset(each) for split, each in keys.items()}


def write_coco(labels: Annotations, path: FilePath) -> None:
    write_text(path, json.dumps({'mmevit': __version__, **as_coco(labels)}))  # who wrote it


def as_coco(labels: Annotations) -> Record:
    """Ids stay if all are positive integers, and are else numbered from 1."""
    image_ids = _integer_ids(labels.images)
    category_ids = _integer_ids(labels.categories)
    categories = {category_ids[key]: record for key, record in labels.categories.items()}
    annotations = []
    for position, record in enumerate(labels.annotations, start=1):
        ids = dict(
            image_id=image_ids[record['image_id']], category_id=category_ids[record['category_id']]
        )
        annotation = record | ids | {'id': position}
        polygons = record['segmentation']
        if isinstance(polygons, list):
            # pycocotools would take a two-point polygon for a box.
            annotation['segmentation'] = [polygon for polygon in polygons if len(polygon) >= 6]
        annotations.append(annotation)
    return {
        'info': {},
        **labels.credits,
        'images': [record | {'id': image_ids[key]} for key, record in labels.images.items()],
        'categories': [record | {'id': number} for number, record in categories.items()],
        'annotations': annotations,
    }


def _integer_ids(table: dict[Id, Record]) -> dict[Id, int]:
    own = {key: id_key(record['id']) for key, record in table.items()}  # merged keys share one
    distinct = list(dict.fromkeys(own.values()))
    if all(isinstance(value, int) and value > 0 for value in distinct):
        return {key: int(value) for key, value in own.items()}
    numbers = {value: number for number, value in enumerate(distinct, start=1)}
    return {key: numbers[value] for key, value in own.items()}
