"""Gather what a reader finds into a `LabelSet`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from ...utils.errors import InputError
from .coco import MAX_LISTED, parse_coco
from .folder import Pictures
from .label_set import LabelSet, Record
from .values import BadRecord

NO_AREA = 'shapes with no area'


class LabelSetBuilder:
    def __init__(self, name: str, pictures: Pictures) -> None:
        self.name = name
        self.pictures = pictures
        self.skipped: Counter[str] = Counter()
        self.images: list[Record] = []
        self.annotations: list[Record] = []
        self.label_files: dict[str, Path] = {}  # by their picture's name
        self.problems: list[str] = []

    @contextmanager
    def reading(self, file: Path) -> Iterator[None]:
        """A bad file is noted, so that all are reported together."""
        try:
            yield
        except BadRecord as error:
            self.problems.append(f'{file} {error}.')
        except InputError as error:
            self.problems.append(str(error))

    def picture_of(self, label_file: Path, stated: str = '') -> str:
        """Its path below the pictures' folder. With no pictures at hand, the stated name."""
        if path := self.pictures.find(label_file, stated):
            return path.relative_to(self.pictures.folder).as_posix()
        if self.pictures.paths or not stated:
            raise BadRecord(
                f'has no picture in {self.pictures.folder}. Give their folder with --images, '
                'or remove the file'
            )
        return PureWindowsPath(stated).name

    def add_image(self, label_file: Path, name: str, width: Any, height: Any) -> None:
        """The objects that follow are in this picture."""
        if (other := self.label_files.setdefault(name, label_file)) != label_file:
            raise BadRecord(f'labels the same picture as {other}. Remove one of them')
        self.images.append(
            dict(id=len(self.images) + 1, file_name=name, width=width, height=height)
        )

    def add_object(self, name: str, **fields: Any) -> None:
        """`fields` are COCO's: a `bbox`, a `segmentation` or both."""
        if not name.strip():
            raise BadRecord('has an object with no class. Give it one')
        if 'bbox' in fields and 0 in fields['bbox'][2:]:
            self.skipped[NO_AREA] += 1
            return
        ids = dict(id=len(self.annotations) + 1, image_id=len(self.images))
        self.annotations.append(ids | dict(category_id=name.strip(), iscrowd=0) | fields)

    def add_polygons(self, name: str, polygons: list[list[float]]) -> None:
        """One object, in one or more pieces."""
        if pieces := [polygon for polygon in polygons if _has_area(polygon)]:
            self.add_object(name, segmentation=pieces)
        else:
            self.skipped[NO_AREA] += 1

    def finish(self, classes: Iterable[str] = ()) -> LabelSet:
        """`classes` are those that the set declares. Any others follow, in alphabetical order."""
        if self.problems:
            listed = ''.join(f'\n  {problem}' for problem in self.problems[:MAX_LISTED])
            raise InputError(f'{self.name} has {len(self.problems)} bad file(s):{listed}')
        used = sorted({annotation['category_id'] for annotation in self.annotations})
        ids = {name: i for i, name in enumerate(dict.fromkeys([*classes, *used]), start=1)}
        if not ids:
            raise InputError(f'{self.name} has no object with an area. Label boxes or polygons.')
        for annotation in self.annotations:
            annotation['category_id'] = ids[annotation['category_id']]
        categories = [dict(id=i, name=name) for name, i in ids.items()]
        content = dict(images=self.images, annotations=self.annotations, categories=categories)
        labels = parse_coco(content, self.name)
        for expected in ('missing areas', 'missing boxes'):  # these formats have none to give
            del labels.repairs[expected]
        labels.skipped = self.skipped
        return labels


def _has_area(polygon: list[float]) -> bool:
    points = np.reshape(polygon, (-1, 2))
    return bool(np.linalg.matrix_rank(points - points[0], tol=1e-6) == 2)
