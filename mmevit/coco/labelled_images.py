"""Check the images of an annotation file, and report all the bad ones together."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from ..utils.errors import InputError
from ..utils.threads import map_in_threads
from .annotations import Annotations, Record, size_of
from .images import Header, ImageReader, Size
from .options import AS_LABELLED, ImageOptions
from .records import MAX_LISTED

T = TypeVar('T')


def reader_for(labels: Annotations, options: ImageOptions = AS_LABELLED) -> ImageReader:
    """Return the reader of the images that these labels were drawn on."""
    exif = options.exif or 'auto'
    if exif == 'auto' and labels.is_official:  # COCO's own are read upright, as mmdet reads them
        exif = 'apply'
    return ImageReader(exif, options.bit_depth)


def check_images(
    name: str,
    images: Sequence[Record],
    folder: str,
    read: Callable[[str, Size | None], Header],
) -> None:
    """Refuse the images of the file `name` that `read` refuses, and fill in missing sizes."""

    def check(image: Record) -> None:
        path = os.path.normpath(os.path.join(folder, image['file_name']))
        image['width'], image['height'] = read(path, size_of(image)).size

    refuse_images(name, image_problems(images, check, 'Checking images'))


def image_problems(items: Sequence[T], check: Callable[[T], object], title: str) -> list[str]:
    """Run a check on each item, and return the messages of those that fail."""

    def attempt(item: T) -> str | None:
        try:
            check(item)
        except InputError as error:
            return str(error)
        return None

    problems = map_in_threads(attempt, items, title, threads=8)
    return [problem for problem in problems if problem]


def refuse_images(path: str, problems: Sequence[str]) -> None:
    if problems:
        listed = ''.join(f'\n  {problem}' for problem in problems[:MAX_LISTED])
        raise InputError(f'{len(problems)} image(s) of {path} cannot be used:{listed}')
