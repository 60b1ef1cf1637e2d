"""The images that a command is given, and the ids that their results get."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..utils.errors import InputError, first_few
from .images import EXTENSIONS, Size
from .labels.label_set import LabelSet, size_of
from .labels.values import Id
from .picture_index import PictureIndex


class ImageInput(NamedTuple):
    path: str
    id: Id
    size: Size | None = None


def find_images(inputs: Sequence[str]) -> list[str]:
    """The files given, and the pictures anywhere in the folders given."""
    paths: list[Path] = []
    for path in map(Path, inputs):
        if not path.exists():
            raise InputError(f'{path} does not exist. Give image files, or folders of them.')
        paths += _pictures_in(path) if path.is_dir() else [path]
    if not paths:
        raise InputError(f'{first_few(inputs)} holds no pictures, such as .jpg or .png files.')
    return list(dict.fromkeys(map(str, paths)))


def _pictures_in(folder: Path) -> list[Path]:
    """Without hidden ones, such as macOS's and a notebook's copies, and without what we drew."""
    return sorted(
        path
        for path in folder.rglob('*')
        if path.suffix.lower() in EXTENSIONS
        and not any(part.startswith('.') for part in path.relative_to(folder).parts)
        and not path.name.endswith(('.drawn.jpg', '.labels.png'))
        and not path.is_dir()
    )


def identify_images(paths: Sequence[str], labels: LabelSet | None) -> list[ImageInput]:
    """The images of `labels` under its ids. Without it: COCO's numeric names, or else 1, 2, 3..."""
    if not labels:
        stems = [Path(path).stem for path in paths]
        numbers = [int(stem) for stem in stems if stem.isdecimal()]
        ids = numbers if len(set(numbers)) == len(paths) else range(1, len(paths) + 1)
        return [ImageInput(path, i) for path, i in zip(paths, ids, strict=True)]

    index = PictureIndex(labels.images)
    candidates: dict[Id, list[tuple[int, str]]] = defaultdict(list)
    for path in paths:
        keys, length = index.closest(os.path.abspath(path))
        if len({labels.images[key]['file_name'] for key in keys}) == 1:
            for key in keys:
                candidates[key].append((length, path))
    images = []
    for key, image in labels.images.items():
        longest = max((length for length, _ in candidates[key]), default=0)
        best = [path for length, path in candidates[key] if length == longest]
        if len(best) != 1:
            cause = f'could be any of {first_few(best)}' if best else 'is not among the inputs'
            raise InputError(
                f'{labels.path} lists {image["file_name"]}, which {cause}. '
                'Give the folder of its images.'
            )
        images.append(ImageInput(best[0], image['id'], size_of(image)))
    return images
