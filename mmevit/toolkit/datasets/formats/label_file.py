"""What one label file says of its image."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ....coco.annotations import Record
from ....coco.notes import Note, Skip
from ....coco.values import BadRecord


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
        record = dict(name=name.strip(), iscrowd=0) | fields
        if 'bbox' in fields and 0 in fields['bbox'][2:]:
            self.notes[Skip.NO_AREA] += 1
        elif (text := repr(record)) in self._seen:
            self.notes[Skip.REPEATED] += 1
        else:
            self._seen.add(text)
            self.objects.append(record)

    def add_polygons(self, name: str, polygons: list[list[float]]) -> None:
        """One object, in one or more pieces."""
        if pieces := [polygon for polygon in polygons if _has_area(polygon)]:
            self.add(name, segmentation=pieces)
        else:
            self.notes[Skip.NO_AREA] += 1


def _has_area(polygon: list[float]) -> bool:
    points = np.reshape(polygon, (-1, 2))
    return bool(np.linalg.matrix_rank(points - points[0], tol=1e-6) == 2)
