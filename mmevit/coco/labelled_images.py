"""Labels together with their images: find those, and check them."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from ..utils.console import warn
from ..utils.errors import InputError
from ..utils.threads import map_in_threads
from .annotations import Annotations, Record, size_of
from .images import ImageReader
from .index import FileIndex, is_within
from .options import AS_LABELLED, ImageOptions
from .records import MAX_LISTED
from .values import Id

T = TypeVar('T')


class Split(NamedTuple):
    labels: Annotations
    images: str  # their folder, or '' if they are not at hand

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
    """Classes are joined by name, and the ids are new. An image counts where it comes first."""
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


def name_from(folder: str, path: str) -> str:
    """As COCO's `file_name`."""
    name = path[len(os.path.join(folder, '')) :] if is_within(path, folder) else path
    return name.replace(os.sep, '/')


def reader_for(labels: Annotations, options: ImageOptions = AS_LABELLED) -> ImageReader:
    exif = options.exif or 'auto'
    if exif == 'auto' and labels.is_official:  # COCO's own are read upright, as mmdet reads them
        exif = 'apply'
    return ImageReader(exif, options.bit_depth)


def locate_images(labels: Annotations, folder: str, index: FileIndex | None = None) -> None:
    """Drop the leading folders that a labelling tool's own machine left in the file names."""
    index, base = index or FileIndex(), os.path.abspath(folder)
    owners: dict[str, str] = {}
    changed = 0
    for image in labels.images.values():
        name = image['file_name']
        found = index.resolve(name, base)
        if found and found != os.path.normpath(os.path.join(base, name)):
            image['file_name'] = name_from(base, found)
            changed += 1
        if (other := owners.setdefault(image['file_name'], name)) != name:
            raise InputError(
                f'{labels.path}: {other} and {name} would both be read from {image["file_name"]} '
                f'in {folder}. Keep the images in the folders that the file names give.'
            )
    if changed:
        warn(
            f'{labels.path}: Found {changed} images in {folder} under a shorter path, '
            'or in another letter case.'
        )


def fill_sizes(labels: Annotations, folder: str, reader: ImageReader) -> None:
    unsized = [key for key, image in labels.images.items() if not image['width']]
    if unsized:
        check_images(Split(labels, folder).subset(unsized), reader)


def check_images(split: Split, reader: ImageReader) -> None:
    """Each is there, whole, and of its stated size. Sizes that are not stated are filled in."""

    def check(image: Record) -> None:
        image['width'], image['height'] = reader.probe(split.path_of(image), size_of(image)).size

    images = list(split.labels.images.values())
    refuse_images(split.labels.path, image_problems(images, check, 'Checking images'))


def image_problems(items: Sequence[T], check: Callable[[T], object], title: str) -> list[str]:
    """Run a check on each item, and return the messages of those that fail."""

    def attempt(item: T) -> str | None:
        try:
            check(item)
        except InputError as error:
            return str(error)
        return None

    problems = map_in_threads(attempt, items, title, threads=8)  # the wait is for the disk
    return [problem for problem in problems if problem]


def refuse_images(path: str, problems: Sequence[str]) -> None:
    if problems:
        listed = ''.join(f'\n  {problem}' for problem in problems[:MAX_LISTED])
        raise InputError(f'{len(problems)} image(s) of {path} cannot be used:{listed}')
