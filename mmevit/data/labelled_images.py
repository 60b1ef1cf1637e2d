"""Find and check the images of a COCO file."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ..utils.console import progress, warn
from ..utils.errors import InputError, first_few
from .images import ImageReader
from .labels.coco import MAX_LISTED
from .labels.formats import read_labels
from .labels.label_set import LabelSet, Record, size_of

T = TypeVar('T')


class Split(NamedTuple):
    labels: LabelSet
    images: str  # their folder

    def saved_as(self, path: Path) -> 'Split':
        """The same labels, under the name of the file that they are written to."""
        return Split(replace(self.labels, path=str(path)), self.images)


def reader_for(labels: LabelSet, exif: str = 'auto', bit_depth: int | None = None) -> ImageReader:
    # COCO's own photographs are read upright, as mmdet reads them.
    return ImageReader('apply' if exif == 'auto' and labels.is_official else exif, bit_depth)


def locate_images(labels: LabelSet, folder: str) -> None:
    """Drop the leading folders that a labelling tool's own machine left in the file names."""
    owners: dict[str, str] = {}
    shortened = 0
    for image in labels.images.values():
        name = image['file_name']
        # Where its own folder is there, the picture is missing, and a namesake is another one.
        if '/' in name and not os.path.isdir(os.path.join(folder, os.path.dirname(name))):
            parts = name.split('/')
            tails = ('/'.join(parts[i:]) for i in range(len(parts)))
            found = (tail for tail in tails if os.path.isfile(os.path.join(folder, tail)))
            image['file_name'] = next(found, name)
            shortened += image['file_name'] != name
        if (other := owners.setdefault(image['file_name'], name)) != name:
            raise InputError(
                f'{labels.path}: {other} and {name} would both be read from {image["file_name"]} '
                f'in {folder}. Keep the images in the folders that the file names give.'
            )
    if shortened:
        warn(f'{labels.path}: Found {shortened} images in {folder} under a shorter path.')


def fill_sizes(labels: LabelSet, folder: str, reader: ImageReader) -> None:
    def fill(image: Record) -> None:
        image['width'], image['height'] = reader.probe(
            os.path.join(folder, image['file_name'])
        ).size

    unsized = [image for image in labels.images.values() if not image['width']]
    refuse_images(labels.path, image_problems(unsized, fill, 'Reading image sizes'))


def image_problems(items: Sequence[T], check: Callable[[T], object], title: str) -> list[str]:
    """Run a check on each item, and return the messages of those that fail."""

    def attempt(item: T) -> str | None:
        try:
            check(item)
        except InputError as error:
            return str(error)
        return None

    with ThreadPoolExecutor(8) as pool:  # the wait is for the disk, or a network's
        try:
            return list(filter(None, progress(pool.map(attempt, items), title, len(items))))
        finally:
            pool.shutdown(cancel_futures=True)


def refuse_images(path: str, problems: Sequence[str]) -> None:
    if problems:
        listed = ''.join(f'\n  {problem}' for problem in problems[:MAX_LISTED])
        raise InputError(f'{len(problems)} image(s) of {path} cannot be used:{listed}')


def read_split(source: str, images: str | None, format: str | None = None, **options: Any) -> Split:
    """Labels in any format, with every picture found, sized and checked. `options` read them."""
    labels, folder = read_labels(source, images, format)
    folder = folder or image_folder(labels)
    labels.report()
    locate_images(labels, folder)
    reader = reader_for(labels, **options)
    fill_sizes(labels, folder, reader)
    problems = image_problems(
        list(labels.images.values()),
        lambda image: reader.probe(os.path.join(folder, image['file_name']), size_of(image)),
        'Checking images',
    )
    refuse_images(source, problems)
    return Split(labels, folder)


def image_folder(labels: LabelSet) -> str:
    """The one folder, at or beside the file's own, that holds the most of its pictures."""
    label_file, names = labels.path, [image['file_name'] for image in labels.images.values()]
    home = Path(label_file).absolute().parent
    for parent in (home, home.parent):
        folders = [parent, *filter(Path.is_dir, parent.iterdir())]
        counts = {f: sum(os.path.isfile(f / name) for name in names[:100]) for f in folders}
        best = [str(folder) for folder, n in counts.items() if n == max(counts.values()) > 0]
        if len(best) == 1:
            return best[0]
        if best:
            raise InputError(
                f'The pictures of {label_file} could be those in {first_few(best)}. '
                'Name their folder with --images DIR.'
            )
    raise InputError(f'The pictures of {label_file} are not beside it. Pass --images DIR.')
