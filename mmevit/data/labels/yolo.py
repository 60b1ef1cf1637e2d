"""YOLO: a text file for each picture, with a box or a polygon on each row."""

import re
from collections.abc import Sequence, Set
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ...utils.errors import InputError, first_few
from ..files import read_rows, read_text
from ..images import ImageReader
from .builder import LabelSetBuilder
from .folder import with_suffix
from .label_set import LabelSet
from .values import BadRecord, number

NAME_FILES = ('classes.txt', 'labels.txt', '_darknet.labels')
ROW = re.compile(r'\d+(\.0*)?([\s,;]+[-+.\deE]+){4,}[\s,;]*')


def looks_like_yolo(file: Path) -> bool:
    with file.open('rb') as opened:
        start = opened.read(200).decode('ascii', 'ignore').replace('\0', '').strip()
    return bool(ROW.fullmatch(start.splitlines()[0])) if start else False


def read_yolo(
    builder: LabelSetBuilder, files: Sequence[Path], backgrounds: Set[Path], names: list[str]
) -> LabelSet:
    reader = ImageReader('apply', bit_depth=16)  # for the size alone; YOLO's labels are upright
    for file in (*files, *sorted(backgrounds)):
        with builder.reading(file):
            name = builder.picture_of(file, file.name if file in backgrounds else '')
            size = reader.probe(str(builder.pictures.folder / name)).size
            builder.add_image(file, name, *size)
            for row in () if file in backgrounds else read_rows(file):
                _add_row(builder, row, names, size)
    labels = builder.finish(names)
    labels.oddities['pictures with no label file, taken as background'] = len(backgrounds)
    return labels


def _add_row(builder: LabelSetBuilder, row: str, names: list[str], size: tuple[int, int]) -> None:
    words = row.split()
    if len(words) >= 5 and not re.search(r'[,;](\s|$)|\s[,;]', row):
        words = [word.replace(',', '.') for word in words]  # a decimal comma
    else:
        words = re.findall(r'[^\s,;]+', row)
    label, *values = (number(word, f'row {row!r:.40}') for word in words or [row])
    if label % 1 or not 0 <= label < len(names):
        raise BadRecord(f'has the class {label:g}, but {len(names)} are named. Add its name')
    if len(values) < 4 or len(values) % 2:
        raise BadRecord(
            f'has {len(values)} numbers after a class. Write 4 for a box or x, y pairs for a '
            'polygon, with no score or key points'
        )
    if max(map(abs, values)) > 1.5:
        raise BadRecord(f'has the value {max(values):g}. Write shares of the size, from 0 to 1')
    points = np.reshape(values, (-1, 2)) * size
    if len(values) == 4:
        centre, sides = points
        builder.add_object(
            names[int(label)], bbox=[*(centre - sides / 2).tolist(), *sides.tolist()]
        )
    else:
        builder.add_polygons(names[int(label)], [points.ravel().tolist()])


def class_names(files: Sequence[Path]) -> list[str] | None:
    """From Ultralytics' data file, or Darknet's list, among `files`."""
    found = {file: _names_in_yaml(file) for file in with_suffix(files, '.yaml', '.yml')}
    for file in files:
        if file.suffix.lower() == '.names' or file.name.lower() in NAME_FILES:
            found[file] = read_rows(file)
    lists = {tuple(names): file for file, names in found.items() if names}
    if len(lists) > 1:
        raise InputError(f'{first_few(list(lists.values()))} name different classes. Keep one.')
    return list(next(iter(lists))) if lists else None


def _names_in_yaml(file: Path) -> list[str]:
    try:
        # This loader builds only text, lists and dicts, and so keeps a class named `no` or `01`.
        content: Any = yaml.load(read_text(file), yaml.BaseLoader)
    except (RecursionError, yaml.YAMLError) as error:
        cause = ' '.join(str(error).split())
        raise InputError(f'{file} is not valid YAML: {cause}. Correct it.') from None
    names = content.get('names', []) if isinstance(content, dict) else []
    if isinstance(names, dict):
        names = [names.get(str(label)) for label in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(f'{file}: `names` must be a list, or be numbered 0, 1, 2... Correct it.')
    return [name.strip() for name in names]
