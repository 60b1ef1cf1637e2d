"""YOLO: a text file for each image, and a data.yaml or a list that names the classes."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import yaml

from ....coco.annotations import Record
from ....coco.images import ImageReader, Size
from ....coco.paths import is_within
from ....coco.values import BadRecord, number
from ....utils.errors import InputError, first_few
from ..files import read_rows, read_start, read_text, stem_of, suffix_of
from ..notes import Caution, Skip
from ..polygons import outline
from ..source import Pair, Source
from .dataset_writer import DatasetWriter, corners_of
from .label_file import LabelFile, read_each

ROW = re.compile(r'\d+(\.0*)?([\s,;]+[-+.\deE]+){4,}[\s,;]*')
NAME_FILES = ('classes.txt', 'labels.txt', '_darknet.labels')
USUAL_STEMS = ('data', 'dataset', 'obj')
YAML = ('.yaml', '.yml')
MAX_CLASSES = 100_000


class ClassList(NamedTuple):
    file: str
    names: tuple[str, ...]
    key_point_values: int = 0  # after each box, if the dataset declares poses

    def agrees(self, other: 'ClassList') -> bool:
        """Whether one list starts with the other. labelImg appends classes as they are drawn."""
        return all(a == b for a, b in zip(self.names, other.names, strict=False))


def detect(file: str) -> bool:
    first = re.search(r'^[ \t]*([^#\s].{0,200})', read_start(file).replace('\r', '\n'), re.M)
    return bool(first and ROW.fullmatch(first[1]))


def stated_image(file: str) -> str:
    return ''  # only the file's own name tells


def read(source: Source, pairs: Sequence[Pair]) -> tuple[list[LabelFile], list[str]]:
    # Rows hold fractions of the image's size. YOLO's tools apply the EXIF orientation.
    reader = ImageReader('ignore' if source.exif == 'ignore' else 'apply')
    folders = sorted({os.path.dirname(pair.label_file) for pair in pairs if pair.label_file})
    if source.class_file:
        classes = dict.fromkeys(folders, read_classes(source.class_file))
    else:
        classes = _nearest_classes(source, folders)

    def read_file(pair: Pair) -> LabelFile:
        size = reader.read_header(pair.image).size
        if not pair.label_file:
            return LabelFile(size, notes=Counter({Caution.NO_LABEL_FILE: 1}))
        return _read_rows(pair.label_file, classes[os.path.dirname(pair.label_file)], size)

    names = [name for each in dict.fromkeys(classes.values()) for name in each.names]
    return read_each(source.name, pairs, read_file), names


def write(writer: DatasetWriter) -> None:
    # Ultralytics refuses a mix of boxes and polygons.
    with_masks = all(each['segmentation'] for each in writer.objects if not each['iscrowd'])
    labels = {name: label for label, name in enumerate(writer.classes)}
    for split in writer.splits:
        for image in writer.copy(split, f'images/{split}'):
            rows = []
            for each in writer.without_crowds(image.objects):
                writer.notes[Skip.MASK] += bool(each['segmentation']) and not with_masks
                values = [f'{v:.6f}' for v in _yolo_values(each, image.size, with_masks)]
                rows.append(' '.join([str(labels[each['name']]), *values]))
            writer.text(f'labels/{split}/{image.stem}.txt', rows)
    # Ultralytics wants both keys, even for a split that the dataset does not have.
    places = dict.fromkeys(('train', 'val')) | {name: f'images/{name}' for name in writer.splits}
    content = places | {'names': dict(enumerate(writer.classes))}
    writer.text('data.yaml', [yaml.safe_dump(content, allow_unicode=True, sort_keys=False)])


def _read_rows(file: str, classes: ClassList, size: Size) -> LabelFile:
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
            raise BadRecord(
                f'has the value {max(values):g}. Write fractions of the size, from 0 to 1'
            )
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


def read_data_yaml(file: str) -> dict[str, Any]:
    try:
        # This loader builds only text, lists and dicts, and so keeps a class named `no` or `01`.
        content = yaml.load(read_text(file), yaml.BaseLoader)
    except (RecursionError, yaml.YAMLError) as error:
        cause = ' '.join(str(error).split())
        raise InputError(f'{file} is not valid YAML: {cause}. Correct it.') from None
    entries = content.items() if isinstance(content, dict) else ()
    return {key.lower(): value for key, value in entries if value not in ('', '~', 'null')}


def may_be_data_yaml(file: str) -> bool:
    """Tell without parsing, so that another program's YAML file cannot cause an error."""
    if suffix_of(file) not in YAML:
        return False
    has_names = re.search(r"""(^|[{,])\s*["']?names["']?\s*:""", read_start(file, 10**6), re.M)
    return bool(has_names) or stem_of(file) in USUAL_STEMS


def classes_in_yaml(file: str, content: dict[str, Any]) -> ClassList | None:
    names, count = content.get('names'), str(content.get('nc', ''))
    if names is None and count.isdecimal() and len(count) < len(str(MAX_CLASSES)):
        names = [f'class_{label}' for label in range(int(count))]  # as Ultralytics calls them
    if not names:
        return None
    if isinstance(names, dict):
        names = [names.get(str(label)) for label in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(f'{file}: `names` must be a list, or be numbered 0, 1, 2... Correct it.')
    if not all(name.strip() for name in names):
        raise InputError(f'{file}: a class has no name. Put quotes around one that starts with #.')
    if count.isdecimal() and count != str(len(names)):
        raise InputError(
            f'{file} has nc: {count}, but {len(names)} names. Make them agree, and put quotes '
            'around a name that holds a comma or a #.'
        )
    shape = content.get('kpt_shape', ['0', '0'])
    if not re.fullmatch(r"\['\d{1,5}', '\d'\]", str(shape)):
        raise InputError(f'{file}: `kpt_shape` must be two numbers, such as [17, 3]. Correct it.')
    return ClassList(file, tuple(map(str.strip, names)), int(shape[0]) * int(shape[1]))


def read_classes(file: str) -> ClassList:
    """Read the classes of a data.yaml that has some, or of a file with a name on each row."""
    in_yaml = classes_in_yaml(file, read_data_yaml(file)) if suffix_of(file) in YAML else None
    return in_yaml or ClassList(file, tuple(read_rows(file)))


def _nearest_classes(source: Source, folders: Iterable[str]) -> dict[str, ClassList]:
    """Give each folder of labels the class list that is nearest to it, as labelImg does."""

    @cache
    def nearest(folder: str) -> ClassList:
        if found := _class_list_among(source.index.listing(folder).files):
            return found
        if folder != source.root:
            is_inside = is_within(folder, source.root)
            return nearest(os.path.dirname(folder) if is_inside else source.root)
        above = [source.index.listing(each).files for each in source.folders_above()]
        for files in (source.files, *above):
            if found := _class_list_among(files):
                return found
        raise InputError(
            f'No file in or above {source.root} names the YOLO classes. '
            'Add classes.txt, with one name on each line.'
        )

    return {folder: nearest(folder) for folder in folders}


def _class_list_among(files: Iterable[str]) -> ClassList | None:
    lists = []
    for file in files:
        content = read_data_yaml(file) if may_be_data_yaml(file) else {}
        if 'names' in content and (classes := classes_in_yaml(file, content)):
            lists.append(classes)
        elif suffix_of(file) == '.names' or os.path.basename(file).lower() in NAME_FILES:
            lists.append(read_classes(file))
    lists = [each for each in lists if each.names]
    longest = max(lists, key=lambda each: (len(each.names), each.key_point_values), default=None)
    if longest and not all(map(longest.agrees, lists)):
        raise InputError(
            f'{first_few([each.file for each in lists])} name different classes, and nothing shows '
            'which the labels were made with. Put the right one in each folder of labels, as '
            'classes.txt.'
        )
    return longest
