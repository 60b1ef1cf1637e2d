"""The labels of one image, as every format with a file for each image returns them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ....coco.annotations import Record, normalize_name
from ....coco.notes import Note
from ....coco.records import MAX_LISTED
from ....coco.values import BadRecord
from ....utils.console import progress
from ....utils.errors import InputError
from ..notes import Skip
from ..source import Pair


@dataclass
class LabelFile:
    """Each object has a `name`, and COCO's fields: a `bbox`, a `segmentation` or both."""

    size: tuple[float, float] = (0, 0)  # 0 where it is not given
    objects: list[Record] = field(default_factory=list)
    notes: Counter[Note] = field(default_factory=Counter)
    has_only_boxes: bool = False  # though their outlines are kept as polygons
    other_files: Sequence[str] = ()  # that were read with it
    _seen: set[str] = field(default_factory=set)

    def add(self, name: str, **fields: Any) -> None:
        if not name.strip():
            raise BadRecord('has an object with no class. Give it one')
        record = dict(name=normalize_name(name.strip()), iscrowd=0) | fields
        if 'bbox' in fields and 0 in fields['bbox'][2:]:
            self.notes[Skip.NO_AREA] += 1
        elif (text := repr(record)) in self._seen:
            self.notes[Skip.REPEATED] += 1
        else:
            self._seen.add(text)
            self.objects.append(record)

    def add_polygons(self, name: str, polygons: list[list[float]]) -> None:
        """Add one object, in one or more pieces."""
        if pieces := [polygon for polygon in polygons if _has_area(polygon)]:
            self.add(name, segmentation=pieces)
        else:
            self.notes[Skip.NO_AREA] += 1


def read_each(
    name: str, pairs: Sequence[Pair], read: Callable[[Pair], LabelFile]
) -> list[LabelFile]:
    """Read every pair of the dataset `name`, and report all the bad files together."""
    files, problems = [], []
    for pair in progress(pairs, 'Reading labels'):
        try:
            files.append(read(pair))
        except BadRecord as error:
            problems.append(f'{pair.label_file} {error}.')
        except InputError as error:
            problems.append(str(error))
    if problems:
        listed = ''.join(f'\n  {problem}' for problem in problems[:MAX_LISTED])
        raise InputError(f'{name} has {len(problems)} bad file(s):{listed}')
    return files


def _has_area(polygon: list[float]) -> bool:
    points = np.reshape(polygon, (-1, 2))
    return bool(np.linalg.matrix_rank(points - points[0], tol=1e-6) == 2)
