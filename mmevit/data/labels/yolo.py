"""YOLO: a text file for each picture, with a box, a polygon or a pose on each row."""

import re
from typing import NamedTuple

import numpy as np

from ..files import read_rows
from ..images import Size
from .label_file import LabelFile
from .notes import Caution, Skip
from .values import BadRecord, number

ROW = re.compile(r'\d+(\.0*)?([\s,;]+[-+.\deE]+){4,}[\s,;]*')


class ClassList(NamedTuple):
    file: str
    names: tuple[str, ...]
    key_point_values: int = 0  # after each box, if the set declares poses


def read_yolo(file: str, classes: ClassList, size: Size) -> LabelFile:
    labels = LabelFile(size)
    for row in read_rows(file):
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
            centre, sides = points
            labels.add(name, bbox=[*(centre - sides / 2).tolist(), *sides.tolist()])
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
    """Whether the first four make a box in the picture, and the others lie in it or are unset."""
    centre, sides, *others = np.reshape(values, (-1, 2))
    points = np.array(others)
    points = points[points.max(axis=1) > 0]
    is_box = (abs(centre - 0.5) + sides / 2 <= 0.52).all()
    return bool(is_box and (_has_visibilities(values) or (abs(points - centre) <= sides).all()))
