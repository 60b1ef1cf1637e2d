"""The part of writing a dataset that all formats share: copying its images."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np
from PIL import Image

from ....coco.annotations import Record, size_of
from ....coco.labelled_images import reader_for
from ....coco.notes import Note
from ....coco.options import ImageOptions
from ....coco.paths import fold
from ....utils.console import progress
from ..notes import Skip
from ..split import Split


class LabelledImage(NamedTuple):
    record: Record  # with its new name
    objects: list[Record]  # each with its class as `name`

    @property
    def stem(self) -> str:
        return os.path.splitext(self.record['file_name'])[0]

    @property
    def size(self) -> tuple[int, int]:
        return self.record['width'], self.record['height']


class DatasetWriter:
    """Copies the images of each split into one folder, under names that are unique."""

    def __init__(self, splits: Mapping[str, Split], folder: Path, options: ImageOptions) -> None:
        self.splits, self.folder, self.options = splits, folder, options
        all_labels = [split.labels for split in splits.values()]
        self.classes = list(dict.fromkeys(name for s in all_labels for name in s.class_counts()))
        self.objects = [annotation for labels in all_labels for annotation in labels.annotations]
        self.names = _distinct_names([path for split in splits.values() for path in split.paths()])
        self.notes: Counter[Note] = Counter()

    def copy(self, name: str, folder: str) -> Iterator[LabelledImage]:
        """Copy the images of the split `name`, and yield each with its objects."""
        split = self.splits[name]
        reader = reader_for(split.labels, self.options)
        (self.folder / folder).mkdir(parents=True, exist_ok=True)
        for key, annotations in progress(split.labels.by_image().items(), f'Writing {name}'):
            image = split.labels.images[key]
            source = split.path_of(image)
            target = self.folder / folder / self.names[source]
            if reader.read_header(source, size_of(image)).orientation == 1:
                shutil.copyfile(source, target)
            else:  # tools disagree on the EXIF orientation, so the image is saved as labelled
                Image.fromarray(reader.read(source, size_of(image))[..., ::-1]).save(
                    target, quality=95
                )
            objects = [a | {'name': split.labels.class_of(a)} for a in annotations]
            yield LabelledImage(image | {'file_name': target.name}, objects)

    def without_crowds(self, objects: Sequence[Record]) -> list[Record]:
        self.notes[Skip.CROWD] += sum(each['iscrowd'] for each in objects)
        return [each for each in objects if not each['iscrowd']]

    def text(self, name: str, rows: Sequence[str]) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(''.join(f'{row}\n' for row in rows), encoding='utf-8')


def corners_of(annotation: Record) -> np.ndarray:
    x, y, width, height = annotation['bbox']
    return np.array([[x, y], [x + width, y + height]], float)


def _distinct_names(paths: Sequence[str]) -> dict[str, str]:
    """Give each image a unique stem, for its label file, by adding its folders if need be."""
    unique = [PurePath(path) for path in dict.fromkeys(paths)]
    top = os.path.commonpath(list({path.parent for path in unique}))
    counts, taken, names = Counter(fold(path.stem) for path in unique), set(), {}
    for position, path in enumerate(unique):
        parts = path.relative_to(top).with_suffix('').parts
        stem = parts[-1] if counts[fold(path.stem)] == 1 else '_'.join(parts)
        stem = ''.join(c if c.isprintable() else '_' for c in stem.strip().lstrip('.'))
        while fold(stem) in taken:
            stem += f'_{position}'
        taken.add(fold(stem))
        names[str(path)] = stem + path.suffix
    return names
