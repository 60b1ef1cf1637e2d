"""Write a labelled set in another format."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from ..data.data_set import DataSet, read_data_set
from ..data.labelled_images import Split, image_options
from ..data.labels.notes import Remark
from ..data.labels.writing import write_coco
from ..data.layouts.split_names import WHOLE
from ..data.splits import kept_apart
from ..data.writing import check_replaceable, write_set
from ..utils.errors import InputError, check_choice
from ..utils.files import FilePath
from ..utils.outputs import COCO_LABELS, Outputs
from ..utils.parameters import Exif, Existing, Flag, Folder, LabelFormat, Positive


class Converted(NamedTuple):
    splits: dict[str, Split]
    images: str | None  # the folder that a single file's names start from
    losses: list[Remark]  # what the format cannot hold


def convert(
    labels: Existing,
    *,
    out: FilePath,
    to: Annotated[str, Flag(choices=('coco', 'yolo', 'voc', 'labelme'))] | None = None,
    images: Folder | None = None,
    split: str | None = None,
    format: LabelFormat | None = None,
    force: bool = False,
    exif: Exif | None = None,
    bit_depth: Positive | None = None,
) -> Converted:
    """Write a labelled set as COCO, YOLO, Pascal VOC or labelme.

    Args:
        labels: A folder with labels in any format, its data.yaml, or one label file.
        out: A .json file for the labels alone, as COCO. With `to`, a folder for the whole set.
        to: The format in which to write the set, with its pictures and its splits.
        images: The folder of the pictures, if it is not found.
        split: Write only this split, such as val.
        format: Which labels to read, where the folder holds several kinds.
        force: Replace what an earlier conversion wrote.
        exif: Read turned photographs upright, or as they are stored.
        bit_depth: How many bits of a 16-bit image hold data.
    """
    check_choice('to', to, (None, 'coco', 'yolo', 'voc', 'labelme'))
    out, is_file = Path(out), Path(out).suffix.lower() == '.json'
    if not to and not is_file:
        raise InputError(f'{out} must end in .json for a COCO file. For a folder, add --to.')
    if is_file and to not in (None, 'coco'):
        raise InputError(f'--to {to} writes a folder, so {out} must not end in .json.')
    outputs = Outputs(labels)
    if out.exists() and not force and (is_file or not out.is_dir() or any(out.iterdir())):
        raise InputError(f'{out} exists. Choose another name, or pass --force.')
    options = image_options(exif, bit_depth)
    data = read_data_set(labels, images, format, **options)
    outputs.add_inputs(file for files in data.label_files.values() for file in files)
    data = data.only(split) if split else data
    data.report()
    if not is_file:
        return _write_set(data, out, str(to), options)
    whole = data.split(WHOLE)
    outputs.claim(out, COCO_LABELS)
    write_coco(whole.labels, out)
    return Converted({WHOLE: whole}, whole.images, [])


def _write_set(data: DataSet, out: Path, format: str, options: dict[str, Any]) -> Converted:
    splits = data.named_splits()
    _check_place(data, out.resolve())
    if format == 'yolo' and 'train' in splits and 'val' not in splits:  # Ultralytics needs one
        with suppress(InputError):  # too few pictures
            drawn = kept_apart({'train': splits['train']}).splits
            splits = drawn | {name: split for name, split in splits.items() if name != 'train'}
    return Converted(splits, None, write_set(splits, out, format, options))


def _check_place(data: DataSet, out: Path) -> None:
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
