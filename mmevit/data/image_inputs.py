"""The images that a command is given, and the ids that their results get."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError, first_few
from .coco.file import CocoFile, size_of
from .coco.values import Id
from .images import EXTENSIONS, Size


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
        paths += sorted(filter(_is_picture, path.rglob('*'))) if path.is_dir() else [path]
    if not paths:
        raise InputError(f'{first_few(inputs)} holds no file ending in {", ".join(EXTENSIONS)}.')
    return list(dict.fromkeys(map(str, paths)))


def _is_picture(path: Path) -> bool:
    is_extra = path.name.startswith('.') or path.name.endswith('.drawn.jpg')  # macOS's, and ours
    return path.suffix.lower() in EXTENSIONS and not is_extra and not path.is_dir()


def identify_images(paths: Sequence[str], coco: CocoFile | None) -> list[ImageInput]:
    """The images of `coco` under its ids. Without it: COCO's numeric names, or else 1, 2, 3..."""
    if not coco:
        stems = [Path(path).stem for path in paths]
        numbers = [int(stem) for stem in stems if stem.isdecimal()]
        ids = numbers if len(set(numbers)) == len(paths) else range(1, len(paths) + 1)
        return [ImageInput(path, i) for path, i in zip(paths, ids, strict=True)]

    by_name = defaultdict(list)
    for path in paths:
        by_name[os.path.basename(path)].append(path)
    images = []
    for image in coco.images.values():
        name = image['file_name']
        candidates = by_name[os.path.basename(name)]
        if len(candidates) > 1:
            candidates = [
                p for p in candidates if Path(p).absolute().as_posix().endswith(f'/{name}')
            ]
        if len(candidates) != 1:
            raise InputError(
                f'{coco.path} lists {name}, which the inputs do not hold exactly once. '
                'Give the folder of its images.'
            )
        images.append(ImageInput(candidates[0], image['id'], size_of(image)))
    return images
