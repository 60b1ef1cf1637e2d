"""COCO's annotations/ folder, Roboflow's folders, and COCO files that are named after splits."""

import os
from collections import defaultdict
from collections.abc import Sequence

from ...utils.errors import InputError, first_few
from ..index import fold, parts_of, stem_of, with_suffix
from ..labels.label_set import LabelSet
from .label_files import format_of
from .layout import Item, Kind, Layout, Reason, Search
from .split_names import WHOLE, in_order, split_called, split_in, splits_in

ROBOFLOW = '_annotations.coco.json'
NO_OBJECTS = ('captions', 'image_info', 'panoptic', 'stuff')
SAMPLE = 20  # of a file's pictures, to find their folder by


def declaring_root(file: str) -> str | None:
    """The root of the set, if a JSON file lies where COCO, CVAT or Roboflow put theirs."""
    folder, name = os.path.split(file)
    is_declared = name.lower() == ROBOFLOW or os.path.basename(folder).lower() == 'annotations'
    return os.path.dirname(folder) if is_declared else None


def declared_files(files: Sequence[str]) -> list[str]:
    """Beside its instances, COCO's folder holds captions and key points."""
    usual = [f for f in files if stem_of(f).startswith(('instances_', '_annotations.coco'))]
    others = (file for file in files if not stem_of(file).startswith(NO_OBJECTS))
    return usual or [file for file in others if format_of(file) == 'coco']


def coco_layout(search: Search, files: Sequence[str], is_declared: bool) -> Layout:
    paths = [parts_of(file[len(search.root) :]) for file in files]
    named = defaultdict(list)
    for file, split in zip(files, splits_in(paths), strict=True):
        named[split or (_subset(file) if is_declared and len(files) > 1 else WHOLE)].append(file)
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
    kind = Kind.DECLARED if is_declared else Kind.NAMES if len(files) > 1 else Kind.WHOLE
    declared_by = os.path.commonpath(files) if kind == Kind.DECLARED else ''
    layout = Layout('coco', kind, in_order(splits), search.root, declared_by, label_files=[*files])
    layout.reasons = dict.fromkeys(files, Reason.NOT_NAMED)
    return layout


def _subset(file: str) -> str:
    """The name of the part of the set that a file holds, as in instances_Batch1.json."""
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


def picture_folders(search: Search, file: str, labels: LabelSet, is_alone: bool) -> list[str]:
    """The folder near a COCO file that holds its pictures, or several if they tie.

    Splits may reuse names, so a folder that is called after the file comes before a fuller one.
    Only a file that is read alone, with no layout to go by, also ties with a copy of that folder.
    """
    index, home = search.index, os.path.dirname(file)
    names = [image['file_name'] for image in labels.images.values()]
    sample = names[:: max(len(names) // SAMPLE, 1)]

    def rank(folder: str) -> tuple[bool, int, int]:
        found = [(name, index.resolve(name, folder)) for name in sample]
        inside = [(name, path) for name, path in found if path and path.startswith(folder)]
        whole = sum(path == os.path.normpath(os.path.join(folder, name)) for name, path in inside)
        own = [fold(part) for part in parts_of(folder[len(os.path.dirname(start)) :])[-2:]]
        split = split_in(_subset(file)) or split_in(os.path.basename(home))
        is_named = _subset(file) in own or (split is not None and split in map(split_in, own))
        return bool(inside) and is_named, whole, len(inside)

    for start in [search.images] if search.images else [home, os.path.dirname(home)]:
        children = index.listing(start).folders
        deeper = [
            f for child in children if _may_hold_splits(child) for f in index.listing(child).folders
        ]
        if start in (search.images, home) and rank(start)[2] == len(sample):
            return [start]
        ranks = {folder: rank(folder) for folder in (start, *children, *deeper)}
        top = max(ranks.values())
        copies = [f for f in children if is_alone and not split_in(os.path.basename(f))]
        best = [f for f in ranks if ranks[f] == top or (f in copies and ranks[f][1:] == top[1:])]
        if start == search.images and ranks[start][2] and not top[0]:
            return [start]
        if top[2]:
            return (
                [start] if start in best else list({os.path.realpath(f): f for f in best}.values())
            )
    if search.images:
        return [search.images]
    return [home] if os.path.isabs(names[0]) and os.path.isfile(names[0]) else []


def _may_hold_splits(folder: str) -> bool:
    name = os.path.basename(folder).lower()
    return name in ('images', 'jpegimages', 'data') or split_called(name) is not None
