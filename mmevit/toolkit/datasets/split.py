"""One split of a dataset: its labels in COCO's form, and the folder of its images."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...coco.annotations import Annotations, Record
from ...coco.paths import name_from
from ...coco.values import Id


class Split(NamedTuple):
    labels: Annotations
    images: str  # their folder, or '' if it was not found

    def path_of(self, image: Record) -> str:
        return os.path.normpath(os.path.join(self.images, image['file_name']))

    def paths(self) -> list[str]:
        return [self.path_of(image) for image in self.labels.images.values()]

    def subset(self, keys: Collection[Id]) -> 'Split':
        labels, wanted = self.labels, set(keys)
        if len(wanted) == len(labels.images):
            return self
        images = {key: image for key, image in labels.images.items() if key in wanted}
        annotations = [a for a in labels.annotations if a['image_id'] in wanted]
        part = replace(labels, images=images, annotations=annotations, is_whole_file=False)
        return Split(part, self.images)


def joined(splits: Sequence[Split], name: str) -> Split:
    """Join splits, with new ids. Classes are matched by name, and each image is taken once."""
    if len(splits) == 1:
        return splits[0]
    folders = [split.images for split in splits]
    folder = os.path.commonpath(folders) if all(folders) else ''
    whole = Annotations(name, credits=splits[0].labels.credits, has_own_ids=False)
    classes = dict.fromkeys(name for split in splits for name in split.labels.class_counts())
    ids = {name: number for number, name in enumerate(classes, start=1)}
    whole.categories = {number: dict(id=number, name=name) for name, number in ids.items()}
    seen: set[str] = set()
    for split in splits:
        for key, annotations in split.labels.by_image().items():
            image, number = split.labels.images[key], len(whole.images) + 1
            if folder and split.path_of(image) in seen:
                continue
            file_name = name_from(folder, split.path_of(image)) if folder else image['file_name']
            whole.images[number] = image | dict(id=number, file_name=file_name)
            whole.annotations += [
                a | dict(image_id=number, category_id=ids[split.labels.class_of(a)])
                for a in annotations
            ]
        seen.update(split.paths())
    return Split(whole, folder)
