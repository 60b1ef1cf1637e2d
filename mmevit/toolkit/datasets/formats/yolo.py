"""YOLO: a text file for each image, and a data.yaml or Darknet file for the splits."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import yaml

from ....coco.annotations import Record
from ....coco.images import EXTENSIONS, ImageReader, Size
from ....coco.notes import Caution, Remark, Skip
from ....coco.options import ImageOptions
from ....coco.paths import is_within, parts_of
from ....coco.values import BadRecord, number
from ....utils.errors import InputError
from ..dataset import Dataset
from ..files import FileIndex, read_rows, read_start, stem_of, suffix_of, with_suffix
from ..layouts.layout import ClassList, Item, Layout, Search, SplitSource
from ..layouts.pairing import Pairs, as_pairs, find_images
from ..polygons import outline
from ..split_names import Lists, in_order, refuse_unmatched, split_called, split_in
from ..summary import Reason
from .label_file import LabelFile
from .per_image import read_files
from .set_writer import SetWriter, corners_of
from .yolo_classes import (
    NAME_FILES,
    ClassLists,
    agree,
    classes_in_rows,
    classes_in_yaml,
    read_data_yaml,
)

ROW = re.compile(r'\d+(\.0*)?([\s,;]+[-+.\deE]+){4,}[\s,;]*')


def detect(file: str) -> bool:
    first = re.search(r'^[ \t]*([^#\s].{0,200})', read_start(file).replace('\r', '\n'), re.M)
    return bool(first and ROW.fullmatch(first[1]))


def pair(search: Search, files: Sequence[str], folder: str | None = None) -> Pairs:
    """An image with no label file is a background, if labelled ones lie beside it."""
    pairs = as_pairs(files, find_images(search, files, folder), needs_images=True)
    folders = {os.path.dirname(item.picture) for item in pairs.items}
    for picture in pairs.pictures:
        if picture in pairs.reasons and os.path.dirname(picture) in folders:
            pairs.items.append(Item(picture, ''))
            del pairs.reasons[picture]
    return pairs


def read(search: Search, layout: Layout, name: str, pictures: ImageOptions) -> Dataset:
    # For the size alone. YOLO's tools show a photograph upright.
    reader = ImageReader('ignore' if pictures.exif == 'ignore' else 'apply')
    files = {item.label_file for items in layout.splits.values() for item in items} - {''}
    nearest = ClassLists(search).for_folder
    folders = sorted(set(map(os.path.dirname, files)))
    lists = {folder: layout.classes or nearest(folder) for folder in folders}

    def read_file(item: Item) -> LabelFile:
        size = reader.read_header(item.picture).size
        if not item.label_file:
            return LabelFile(size, notes=Counter({Caution.NO_LABEL_FILE: 1}))
        return read_yolo(item.label_file, lists[os.path.dirname(item.label_file)], size)

    def classes() -> list[str]:
        return [name for each in dict.fromkeys(lists.values()) for name in each.names]

    return read_files(layout, name, read_file, classes)


def write(writer: SetWriter) -> None:
    # Ultralytics refuses a mix of boxes and polygons.
    with_masks = all(each['segmentation'] for each in writer.objects if not each['iscrowd'])
    labels = {name: label for label, name in enumerate(writer.classes)}
    for split in writer.splits:
        for picture in writer.copy(split, f'images/{split}'):
            rows = []
            for each in writer.without_crowds(picture.objects):
                writer.notes[Skip.MASK] += bool(each['segmentation']) and not with_masks
                values = [f'{v:.6f}' for v in _yolo_values(each, picture.size, with_masks)]
                rows.append(' '.join([str(labels[each['name']]), *values]))
            writer.text(f'labels/{split}/{picture.stem}.txt', rows)
    # Ultralytics wants both keys, even for a split that the dataset does not have.
    places = dict.fromkeys(('train', 'val')) | {name: f'images/{name}' for name in writer.splits}
    content = places | {'names': dict(enumerate(writer.classes))}
    writer.text('data.yaml', [yaml.safe_dump(content, allow_unicode=True, sort_keys=False)])


def read_yolo(file: str, classes: ClassList, size: Size) -> LabelFile:
    labels = LabelFile(size)
    for row in read_rows(file):
        if row.startswith('#'):
            continue
        label, *values = _numbers(row)
        if label % 1 or not 0 <= label < len(classes.names):
            raise BadRecord(
                f'has the class {label:g}, but {len(classes.names)} are named. '
                f'Add its name to {classes.file}'
            )
        if _is_pose(values, classes):
            values = values[:4]
            labels.notes[Skip.KEY_POINTS] += 1
        if len(values) < 4 or len(values) % 2:
            raise BadRecord(
                f'has {len(values)} numbers after a class. Write 4 for a box or x, y pairs for a '
                'polygon, with no score. For key points, add kpt_shape to data.yaml'
            )
        if max(map(abs, values)) > 1.5:
            raise BadRecord(f'has the value {max(values):g}. Write shares of the size, from 0 to 1')
        name, points = classes.names[int(label)], np.reshape(values, (-1, 2)) * size
        if len(values) == 4:
            center, sides = points
            labels.add(name, bbox=[*(center - sides / 2).tolist(), *sides.tolist()])
        else:
            labels.add_polygons(name, [points.ravel().tolist()])
            labels.notes[Caution.LIKE_KEY_POINTS] += _fits_a_pose(values)
    return labels


def _numbers(row: str) -> list[float]:
    words = row.split()
    if len(words) >= 5 and not re.search(r'[,;](\s|$)|\s[,;]', row):
        words = [word.replace(',', '.') for word in words]  # a decimal comma
    else:
        words = re.findall(r'[^\s,;]+', row)
    where = f'row {row!r:.40}'
    return [number(word, where) for word in words or [row]]


def _is_pose(values: list[float], classes: ClassList) -> bool:
    extra = len(values) - 4
    if extra > 0 and classes.key_point_values:
        if extra != classes.key_point_values:
            raise BadRecord(
                f'has {extra} numbers for key points, but kpt_shape in {classes.file} makes '
                f'{classes.key_point_values}. Correct one of them'
            )
        return True
    # No polygon has an odd count of numbers, or a 2 among them.
    return _has_visibilities(values) and bool(extra % 2 or 2 in values[6::3])


def _has_visibilities(values: list[float]) -> bool:
    return len(values) > 4 and len(values) % 3 == 1 and set(values[6::3]) <= {0, 1, 2}


def _fits_a_pose(values: list[float]) -> bool:
    """Whether the first four make a box in the image, and the others lie in it or are unset."""
    center, sides, *others = np.reshape(values, (-1, 2))
    points = np.array(others)
    points = points[points.max(axis=1) > 0]
    is_box = (abs(center - 0.5) + sides / 2 <= 0.52).all()
    return bool(is_box and (_has_visibilities(values) or (abs(points - center) <= sides).all()))


def _yolo_values(each: Record, size: tuple[int, int], with_mask: bool) -> np.ndarray:
    if with_mask:
        points = outline(each['segmentation'])
        (x1, y1), (x2, y2) = corners_of(each)
        points = points if len(points) else np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2]])
        return (points / size).clip(0, 1).ravel()
    start, end = (corners_of(each) / size).clip(0, 1)
    return np.concatenate([(start + end) / 2, end - start])


@dataclass
class Declaration:
    file: str
    places: dict[str, list[str]]  # for each split: folders, lists or images, as they are stated
    bases: list[str]  # the folders that those may start from
    classes: ClassList | None
    may_lack: Sequence[str] = ('test',)

    def find(self, place: str, index: FileIndex) -> str | None:
        found = index.resolve(place, *self.bases)
        # Dropping the missing folder of test/images must not lead to images.
        return None if _names_a_split(place) and not _names_a_split(found or '') else found

    def count_found(self, index: FileIndex) -> int:
        return sum(bool(self.find(p, index)) for places in self.places.values() for p in places)


def _names_a_split(path: str) -> bool:
    return any(map(split_in, parts_of(path)[-2:]))


def read_ultralytics(file: str, index: FileIndex) -> Declaration:
    content, home = read_data_yaml(file), os.path.dirname(file)
    places = {}
    for key, value in content.items():
        if not isinstance(value, dict) and (split := _split_under(key, value)):
            places[split] = value if isinstance(value, list) else [value]
            if not all(isinstance(place, str) for place in places[split]):
                raise InputError(f'{file}: `{key}` must be a path, or a list of them. Correct it.')
    # Ultralytics starts `path` from the working folder, or from the datasets folder of its user.
    path = os.path.expanduser(str(content.get('path', '')).replace('\\', '/'))
    starts = [home, os.path.dirname(home), os.getcwd()]
    starts += [os.path.join(start, 'datasets') for start in starts]
    roots = [os.path.abspath(os.path.join(start, path)) for start in starts if parts_of(path)]
    # Roboflow declares all three splits, whether the export has them or not.
    may_lack = ('val', 'test') if 'roboflow' in content else ('test',)
    classes = classes_in_yaml(file, content)
    options = [
        Declaration(file, places, [root], classes, may_lack)
        for root in [*filter(os.path.isdir, roots), home]
    ]
    return max(options, key=lambda declaration: declaration.count_found(index))


def read_darknet(file: str, index: FileIndex) -> Declaration:
    """Its paths start from where Darknet is run: usually the folder above the file's."""
    rows = (row.partition('=') for row in read_rows(file))
    content = {key.strip().lower(): value.strip() for key, _, value in rows if value.strip()}
    home = os.path.dirname(file)
    bases = [home, os.path.dirname(home), os.getcwd()]
    places = {
        split: [value] for key, value in content.items() if (split := _split_under(key, value))
    }
    names = index.resolve(content['names'], *bases) if 'names' in content else None
    return Declaration(file, places, bases, classes_in_rows(names) if names else None)


def _split_under(key: str, value: object) -> str | None:
    """The split that an entry declares, if any. CVAT's subsets are written NAME: NAME.txt."""
    is_subset = isinstance(value, str) and suffix_of(value) == '.txt' and stem_of(value) == key
    return split_called(key) or (key if is_subset and key != 'names' else None)


def declared_layout(search: Search, declaration: Declaration) -> Layout:
    index, file, root = search.index, declaration.file, declaration.bases[0]
    layout = Layout('yolo', SplitSource.DECLARED, {}, root, file, classes=declaration.classes)
    for split, places in declaration.places.items():
        pictures = []
        for place in places:
            found = _images_at(search, declaration, place, layout)
            if found is None and (len(places) > 1 or split not in declaration.may_lack):
                layout.absent[split] = place
            if not found:
                layout.remarks += Remark.naming(Caution.ABSENT, [f'{split}: {place}'])
            pictures += found or []
        layout.splits[split] = [Item(p, label_file_of(p, index)) for p in dict.fromkeys(pictures)]
    layout.splits = in_order(layout.splits)
    items = [item for items in layout.splits.values() for item in items]
    if not items:
        places = [place for places in declaration.places.values() for place in places]
        raise InputError(
            f'{file} declares {", ".join(places)}, but no images are there, from {root}. '
            'Correct its paths, or give the folder of the images with --images.'
        )
    if any(is_within(item.picture, root) for item in items):
        layout.files += index.below(root)
    for folder in {os.path.dirname(path) for item in items for path in item if path}:
        layout.files += index.listing(folder).files
    if not any(item.label_file for item in items):
        _pair_by_name(Search(root, search.images, index), layout)
    _explain_the_rest(layout)
    return layout


def label_file_of(picture: str, index: FileIndex) -> str:
    """Where Ultralytics looks, in labels/ for the last images/, or else where Darknet does."""
    for path in _with_real_folder(picture):
        *folders, name = (os.path.splitext(path)[0] + '.txt').split(os.sep)
        swaps = [i for i, part in enumerate(folders) if part.lower() in ('images', 'jpegimages')]
        places = [[*folders[:i], 'labels', *folders[i + 1 :]] for i in swaps[-1:]]
        for place in (*places, folders):
            if found := index.locate(os.sep.join([*place, name])):
                return found
    return ''


def _with_real_folder(picture: str) -> Iterator[str]:
    """The path, and then where it leads if its folder is a link, as Ultralytics follows that."""
    yield picture
    folder, name = os.path.split(picture)
    if os.path.islink(folder):
        yield os.path.join(os.path.realpath(folder), name)


def _images_at(
    search: Search, declaration: Declaration, place: str, layout: Layout
) -> list[str] | None:
    found = declaration.find(place, search.index)
    if found and suffix_of(found) in EXTENSIONS:
        return [found]
    if found and not os.path.isdir(found):
        pictures, unknown = listed_images(search, found, declaration.bases)
        if not pictures:
            refuse_unmatched(found, unknown)
        layout.remarks += Remark.naming(Caution.NOT_THERE, unknown)
        return pictures
    if found and (pictures := search.images_below(found)):
        return pictures
    # Where the images are kept elsewhere, their labels show which are meant.
    labels = declaration.find(place.replace('images', 'labels'), search.index)
    if labels and search.images and (files := with_suffix(search.index.below(labels), '.txt')):
        layout.files += search.index.below(search.images)
        return [picture for picture, file in pair(search, files).items if file]
    return [] if found else None


def listed_images(search: Search, file: str, bases: Sequence[str]) -> tuple[list[str], list[str]]:
    """The images on a list, and the rows that name none."""
    home = os.path.dirname(file)
    pictures, unknown, by_name = [], [], None
    for row in read_rows(file):
        starts = [home, *bases] if row.startswith(('./', '.\\')) else [*bases, home]
        found = search.index.resolve(row, *starts) if suffix_of(row) in EXTENSIONS else None
        if not found:
            by_name = by_name or Lists(
                {p: p for p in search.images_below(search.images or bases[0])}
            )
            found = next(iter(by_name.find(row, file)), None)
        if found:
            pictures.append(found)
        elif not row.startswith('#'):
            unknown.append(row)
    return pictures, unknown


def _pair_by_name(search: Search, layout: Layout) -> None:
    """Find the label files by their names, for a dataset that has none where YOLO would look."""
    files = [file for file in with_suffix(search.files, '.txt') if detect(file)]
    if not files:
        raise InputError(
            f'None of the images that {layout.declared_by} declares has a label file. '
            'Put the labels of images/NAME.jpg in labels/NAME.txt.'
        )
    label_files = dict(pair(search, files).items)
    for items in layout.splits.values():
        items[:] = [Item(picture, label_files.get(picture, '')) for picture, _ in items]


def _explain_the_rest(layout: Layout) -> None:
    """Record the label files that no split uses, and the lists that name other classes."""
    used = {item.label_file for items in layout.splits.values() for item in items}
    folders = set(map(os.path.dirname, used))
    others = []
    for file in with_suffix(dict.fromkeys(layout.files), '.txt'):
        if file in used:
            layout.label_files.append(file)
        elif os.path.basename(file).lower() in NAME_FILES:
            is_beside_labels = os.path.dirname(file) in folders
            declared = layout.classes
            if is_beside_labels and declared and not agree(classes_in_rows(file), declared):
                others.append(file)
        elif detect(file) or 'labels' in parts_of(file.lower())[-3:-1]:
            layout.label_files.append(file)
    pictures = {stem_of(file) for file in with_suffix(layout.files, *EXTENSIONS)}
    for file in layout.label_files:
        if file not in used and stem_of(file) not in pictures:
            layout.reasons[file] = Reason.NO_IMAGE
    layout.remarks += Remark.naming(Caution.OTHER_CLASSES, others)
