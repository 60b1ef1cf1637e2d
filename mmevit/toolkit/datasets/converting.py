"""Write a labelled dataset in another format."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...coco.notes import Remark
from ...coco.options import ImageOptions
from ...utils.errors import InputError
from .dataset import Dataset
from .split import Split
from .splits import make_disjoint
from .writing import check_replaceable, write_set


class Converted(NamedTuple):
    splits: dict[str, Split]
    images: str | None  # the folder that a single file's names start from
    losses: list[Remark]  # what the format cannot hold


def write_whole_set(data: Dataset, out: Path, format: str, options: ImageOptions) -> Converted:
    splits = data.named_splits()
    _check_place(data, out.resolve())
    if format == 'yolo' and 'train' in splits and 'val' not in splits:  # Ultralytics needs one
        with suppress(InputError):  # too few images
            drawn = make_disjoint({'train': splits['train']}).splits
            splits = drawn | {name: split for name, split in splits.items() if name != 'train'}
    return Converted(splits, None, write_set(splits, out, format, options))


def _check_place(data: Dataset, out: Path) -> None:
    source = Path(data.source).resolve()
    if out.is_relative_to(source):
        raise InputError(f'{out} lies inside {source}, which is never written to. Choose another.')
    files = {file for found in data.found.values() for file in found} | {data.source}
    folders = {Path(folder).resolve() for folder in set(map(os.path.dirname, files))}
    if (
        out.exists()
        and any(out.iterdir())
        and any(folder.is_relative_to(out) for folder in folders)
    ):
        raise InputError(f'Writing {out} would overwrite an input. Choose another name.')
    check_replaceable(out)
