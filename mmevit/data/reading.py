"""Read the label files that a layout names."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..utils.console import progress
from ..utils.errors import InputError
from .files import read_rows, read_start
from .images import ImageReader
from .index import is_within, suffix_of, without_suffix
from .labelled_images import Split, joined, locate_images, name_from
from .labels.coco import MAX_LISTED, parse_coco, read_coco
from .labels.label_file import LabelFile
from .labels.label_set import LabelSet, Record, plainly_spelt
from .labels.labelme import NOT_OBJECTS, read_labelme
from .labels.notes import Caution, Note, Remark, Repair
from .labels.png_masks import ClassSources, has_one_value, read_labelmap, read_png_mask
from .labels.values import BadRecord
from .labels.voc import VocFile, first_pixel, parse_voc, read_voc
from .labels.yolo import read_yolo
from .layouts.class_lists import ClassLists
from .layouts.coco import lists_near, picture_folders
from .layouts.layout import Item, Kind, Layout, Search, is_voc_mask
from .layouts.pairing import stated_picture
from .layouts.split_names import OTHERS, Lists, by_folders, by_lists


@dataclass
class Labels:
    splits: dict[str, Split] = field(default_factory=dict)
    whole: Split | None = None  # if the splits are parts of one, and share its ids
    label_files: dict[str, list[str]] = field(default_factory=dict)  # by their picture's path
    remarks: list[Remark] = field(default_factory=list)


def read_layout(search: Search, layout: Layout, name: str, exif: str) -> Labels:
    if layout.format == 'coco':
        return _read_coco_files(search, layout, name)
    reader = READERS[layout.format](search, layout, exif)
    items = sorted(
        {item for items in layout.splits.values() for item in items},
        key=lambda item: (
            not item.label_file,
            (item.label_file or item.picture).split(os.sep),
            item,
        ),
    )
    files, problems = {}, list[str]()
    for item in progress(items, 'Reading labels'):
        with _collecting(problems, item.label_file):
            files[item] = reader.read(item)
    if problems:
        listed = ''.join(f'\n  {problem}' for problem in problems[:MAX_LISTED])
        raise InputError(f'{name} has {len(problems)} bad file(s):{listed}')

    folder = _common_folder(layout.folder, [item.picture for item in items if item.picture])
    names = [name_from(folder, item.picture) or _stated_name(layout, item) for item in items]
    whole = Split(_label_set(name, names, list(files.values()), reader.classes()), folder)
    keys = {item: key for key, item in enumerate(items, start=1)}
    labels = Labels(whole=whole, remarks=whole.labels.remarks())
    for split, members in layout.splits.items():
        labels.splits[split] = whole.subset([keys[item] for item in members])
    for item, path in zip(items, whole.paths(), strict=True):
        labels.label_files.setdefault(path, []).extend(filter(None, reader.files_of(item)))
    return labels


@contextmanager
def _collecting(problems: list[str], file: str) -> Iterator[None]:
    """A bad file is noted, so that all are reported together."""
    try:
        yield
    except BadRecord as error:
        problems.append(f'{file} {error}.')
    except InputError as error:
        problems.append(str(error))


def _common_folder(usual: str, pictures: Sequence[str]) -> str:
    if all(is_within(picture, usual) for picture in pictures):
        return usual if pictures else ''
    return os.path.commonpath(list(set(map(os.path.dirname, pictures))))


def _stated_name(layout: Layout, item: Item) -> str:
    """Of a picture that is not at hand."""
    own = without_suffix(os.path.basename(item.label_file))
    return without_suffix(own) + suffix_of(stated_picture(layout.format, item.label_file))


def _label_set(
    name: str, pictures: Sequence[str], files: Sequence[LabelFile], declared: Sequence[str]
) -> LabelSet:
    """The declared classes come first, and any others follow in alphabetical order."""
    for each in (each for file in files for each in file.objects):
        each['name'] = plainly_spelt(each['name'])
    declared = list(map(plainly_spelt, declared))
    used = sorted({each['name'] for file in files for each in file.objects})
    ids = {label: number for number, label in enumerate(dict.fromkeys([*declared, *used]), start=1)}
    if not ids:
        raise InputError(f'{name} has no object with an area. Label boxes or polygons.')
    images: list[Record] = []
    annotations: list[Record] = []
    notes: Counter[Note] = Counter()
    for number, (picture, file) in enumerate(zip(pictures, files, strict=True), start=1):
        images.append(dict(id=number, file_name=picture, width=file.size[0], height=file.size[1]))
        notes.update(file.notes)
        for each in file.objects:
            own = dict(id=len(annotations) + 1, image_id=number, category_id=ids[each.pop('name')])
            annotations.append(own | each)
    categories = [dict(id=number, name=label) for label, number in ids.items()]
    labels = parse_coco(dict(images=images, annotations=annotations, categories=categories), name)
    if all(file.has_only_boxes for file in files):  # nobody meant these as masks
        for annotation in annotations:
            annotation['segmentation'] = []
    if notes[Caution.LIKE_KEY_POINTS] < 0.9 * len(annotations):  # some polygons fit by chance
        del notes[Caution.LIKE_KEY_POINTS]
    for expected in (Repair.NO_AREA, Repair.NO_BOX):  # these formats have none to give
        del labels.notes[expected]
    return replace(labels, notes=labels.notes + notes, has_own_ids=False)


@dataclass
class _Reader:
    """Holds what a format's reader must know of the whole set."""

    search: Search
    layout: Layout
    exif: str

    def read(self, item: Item) -> LabelFile:
        raise NotImplementedError

    def classes(self) -> list[str]:
        """Those that the set declares, whether it has objects of them or not."""
        raise NotImplementedError

    def files_of(self, item: Item) -> Sequence[str]:
        return [item.label_file]

    def near(self, name: str) -> str:
        """A file of this name in the folder of the labels, or in the one above."""
        folder = os.path.commonpath(list(set(map(os.path.dirname, self.layout.label_files))))
        places = (os.path.join(start, name) for start in (folder, os.path.dirname(folder)))
        return next(filter(None, map(self.search.index.locate, places)), '')


class _VocReader(_Reader):
    @cached_property
    def parsed(self) -> dict[str, VocFile]:
        """Also the files of other splits, so that all agree on the classes and the first pixel."""
        files = {}
        for file in self.layout.label_files:
            with suppress(BadRecord, InputError):
                files[file] = parse_voc(file)
        return files

    @cached_property
    def first_pixel(self) -> int:
        return first_pixel(self.parsed.values())

    def read(self, item: Item) -> LabelFile:
        voc = self.parsed.get(item.label_file) or parse_voc(item.label_file)
        return read_voc(voc, self.first_pixel)

    def classes(self) -> list[str]:
        declared = []
        if labelmap := self.near('labelmap.txt'):
            with suppress(BadRecord, InputError):  # the objects name their classes anyway
                declared = [name for name, colour in read_labelmap(labelmap) if colour]
        used = {each.name for voc in self.parsed.values() for each in voc.objects}
        return [*declared, *sorted(used - {''})]


class _YoloReader(_Reader):
    def __init__(self, search: Search, layout: Layout, exif: str) -> None:
        super().__init__(search, layout, exif)
        # For the size alone. YOLO's tools show a photograph upright.
        self.pictures = ImageReader('ignore' if exif == 'ignore' else 'apply', bit_depth=16)
        folders = {os.path.dirname(i.label_file) for items in layout.splits.values() for i in items}
        lists = ClassLists(search)
        self.lists = {f: layout.classes or lists.for_folder(f) for f in sorted(folders - {''})}

    def read(self, item: Item) -> LabelFile:
        size = self.pictures.probe(item.picture).size
        if not item.label_file:
            return LabelFile(size, notes=Counter({Caution.NO_LABEL_FILE: 1}))
        return read_yolo(item.label_file, self.lists[os.path.dirname(item.label_file)], size)

    def classes(self) -> list[str]:
        return [name for each in dict.fromkeys(self.lists.values()) for name in each.names]


class _LabelmeReader(_Reader):
    def read(self, item: Item) -> LabelFile:
        return read_labelme(item.label_file)

    def classes(self) -> list[str]:
        file = self.near('labels.txt')
        if not file or not read_start(file, 20).lstrip().startswith(NOT_OBJECTS):
            return []  # labelme's own list starts with those
        return [name for name in read_rows(file, comments=False) if name not in NOT_OBJECTS]


class _MaskReader(_Reader):
    @cached_property
    def is_binary(self) -> bool:
        with suppress(BadRecord, InputError):  # reading names the file
            return all(map(has_one_value, self.layout.label_files))
        return False

    def read(self, item: Item) -> LabelFile:
        sources = self.sources(item.label_file)
        has_instances = is_voc_mask(item.label_file) or bool(sources.xml)
        return read_png_mask(item.label_file, sources, None if has_instances else self.is_binary)

    def classes(self) -> list[str]:
        return []

    def files_of(self, item: Item) -> Sequence[str]:
        sources = self.sources(item.label_file)
        return [item.label_file, sources.class_mask, sources.xml]

    def sources(self, mask: str) -> ClassSources:
        """VOC keeps them under the same name, in folders beside that of the masks."""
        parts = without_suffix(mask).split(os.sep)
        folded = [part.lower() for part in parts]
        at = folded.index('segmentationobject') if 'segmentationobject' in folded else -2
        root, name = os.sep.join(parts[:at]), os.sep.join(parts[at + 1 :])
        places = (f'SegmentationClass/{name}.png', 'labelmap.txt', f'Annotations/{name}.xml')
        locate = self.search.index.locate
        return ClassSources(*(locate(os.path.normpath(f'{root}/{p}')) or '' for p in places))


READERS = dict(voc=_VocReader, yolo=_YoloReader, labelme=_LabelmeReader, masks=_MaskReader)


def _read_coco_files(search: Search, layout: Layout, name: str) -> Labels:
    labels = Labels(label_files=defaultdict(list))
    notes: Counter[Note] = Counter()
    for split, items in layout.splits.items():
        parts, owners = [], dict[str, str]()
        for _, file in items:
            part = _read_coco_file(
                search, layout, file, name if os.path.abspath(name) == file else file
            )
            for path in part.paths():
                if part.images and (other := owners.setdefault(path, file)) != file:
                    raise InputError(f'{other} and {file} both label {path}. Give one of them.')
                labels.label_files[path].append(file)
            notes.update(part.labels.notes)
            parts.append(part)
        labels.splits[split] = joined(parts, name)
    labels.remarks = [Remark(note, count) for note, count in (+notes).items()]
    if sum(map(len, layout.splits.values())) == 1:
        labels.whole = part
        _split_one_file(search, layout, labels, part, os.path.isdir(name))
    return labels


def _read_coco_file(search: Search, layout: Layout, file: str, name: str) -> Split:
    labels = read_coco(name)
    objects = Counter(
        (a['image_id'], labels.class_of(a), *a['bbox'], a['area']) for a in labels.annotations
    )
    labels.notes[Caution.REPEATED] += len(labels.annotations) - len(objects)
    folders = picture_folders(search, file, labels, is_alone=layout.kind == Kind.WHOLE)
    if len(folders) != 1:
        layout.remarks += Remark.naming(Caution.WHICH_FOLDER, folders)
        return Split(labels, '')
    locate_images(labels, folders[0], search.index)
    return Split(labels, folders[0])


def _split_one_file(
    search: Search, layout: Layout, labels: Labels, whole: Split, is_folder: bool
) -> None:
    """By lists beside it, or by the folders in its pictures' names."""
    names = {key: image['file_name'] for key, image in whole.labels.images.items()}
    lists = Lists(names).among(lists_near(search, is_folder), is_whole_set=is_folder)
    keys = by_lists(lists, names) if lists else by_folders(names)
    if 'train' not in keys or all(len(each) == len(names) for each in keys.values()):
        return
    if others := names.keys() - {key for each in keys.values() for key in each}:
        keys[OTHERS] = list(others)
    labels.splits = {split: whole.subset(each) for split, each in keys.items()}
    layout.kind = Kind.LISTS if lists else Kind.NAMES
    layout.declared_by = os.path.dirname(next(iter(lists.values()))[0]) if lists else ''
