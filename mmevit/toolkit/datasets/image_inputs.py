"""The images that a command is given, and the ids that their results get."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...coco.annotations import size_of
from ...coco.images import EXTENSIONS, Size
from ...coco.values import Id
from ...utils.errors import InputError, first_few
from .files import FileIndex, real_paths, with_suffix
from .name_index import ImageIndex
from .split import Split


class ImageInput(NamedTuple):
    path: str
    id: Id
    size: Size | None = None


def find_images(inputs: Sequence[str], suffixes: Sequence[str] = EXTENSIONS) -> list[str]:
    """Return the files given, and those with one of `suffixes` anywhere in the folders given."""
    index, paths = FileIndex(), []
    for path in map(Path, inputs):
        if not path.exists():
            raise InputError(f'{path} does not exist. Give image files, or folders of them.')
        if not path.is_dir():
            paths.append(str(path))
            continue
        top = os.path.abspath(path)
        files = with_suffix(index.below(top), *suffixes)
        # A link to a folder that is searched anyway adds nothing.
        real = {f: os.path.realpath(f) for f in dict.fromkeys(map(os.path.dirname, files))}
        first = {target: folder for folder, target in reversed(real.items())}
        files = [f for f in files if first[real[os.path.dirname(f)]] == os.path.dirname(f)]
        paths += [str(path / file[len(top) :].lstrip(os.sep)) for file in files]
    if not paths:
        raise InputError(f'{first_few(inputs)} holds no images, such as .jpg or .png files.')
    return list(dict.fromkeys(paths))


def identify_images(paths: Sequence[str], split: Split | None) -> list[ImageInput]:
    """Give each image its id in `split`, or else its numeric name, or else 1, 2, 3..."""
    if not split:
        stems = [Path(path).stem for path in paths]
        numbers = [int(stem) for stem in stems if stem.isdecimal()]
        ids = numbers if len(set(numbers)) == len(paths) else range(1, len(paths) + 1)
        return [ImageInput(path, i) for path, i in zip(paths, ids, strict=True)]

    labels, absolute = split.labels, list(map(os.path.abspath, paths))
    index = ImageIndex(labels.images)
    candidates: dict[Id, list[tuple[int, str]]] = defaultdict(list)
    for path, full in zip(paths, absolute, strict=True):
        keys, length = index.closest(full)
        if len({labels.images[key]['file_name'] for key in keys}) == 1:
            for key in keys:
                candidates[key].append((length, path))
    # The dataset's own file comes before those of the same name in other splits.
    given = dict(zip(real_paths(absolute), paths, strict=True)) if split.images else {}
    images = []
    for (key, image), own in zip(labels.images.items(), real_paths(split.paths()), strict=True):
        longest = max((length for length, _ in candidates[key]), default=0)
        best = [path for length, path in candidates[key] if length == longest]
        best = [given[own]] if own in given else best
        if len(best) != 1:
            cause = f'could be any of {first_few(best)}' if best else 'is not among the inputs'
            raise InputError(
                f'{labels.path} lists {image["file_name"]}, which {cause}. '
                'Give the folder of its images.'
            )
        images.append(ImageInput(best[0], image['id'], size_of(image)))
    return images
