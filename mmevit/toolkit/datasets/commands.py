"""The commands `check` and `convert`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from ...coco.options import ImageOptions
from ...utils.errors import InputError, check_choice
from ...utils.files import FilePath
from ...utils.outputs import OutputGuard
from ...utils.parameters import Exif, Existing, Flag, Folder, LabelFormat, Positive

if TYPE_CHECKING:
    from .notes import Remark
    from .split import Split
    from .summary import Summary

OUTPUT_FORMATS = ('coco', 'yolo', 'voc', 'labelme')


class CheckResult(NamedTuple):
    summary: 'Summary'
    has_images: bool
    problems: list[str]  # a message for each image that cannot be used
    refusal: str | None  # why `fit` would not take the dataset


class ConvertResult(NamedTuple):
    splits: dict[str, 'Split']
    images: str | None  # the folder that a single file's names start from
    losses: list['Remark']  # what the format cannot hold


def check(
    annotations: Existing,
    *,
    images: Folder | None = None,
    split: str | None = None,
    format: LabelFormat | None = None,
    draw: Folder | None = None,
    exif: Exif | None = None,
    bit_depth: Positive | None = None,
) -> CheckResult:
    """Summarize a labelled dataset, and find what would stop training on it.

    Args:
        annotations: A dataset's folder in any format, its data.yaml, or one label file.
        images: The folder of the images, if it is not found automatically.
        split: Check only this split, such as val.
        format: The label format to read, if the folder holds several.
        draw: Save each image in this folder, with its labels drawn on it.
        exif: Apply or ignore the EXIF orientation of the images.
        bit_depth: How many bits of a 16-bit image hold data, such as 12.
    """
    from .checking import decode_images
    from .reading import read_dataset

    options = ImageOptions(exif, bit_depth)
    data = read_dataset(annotations, images, format, need_images=False, image_options=options)
    data = data.only(split) if split else data
    splits = [each for each in data.splits.values() if each.images]
    if draw and not splits:
        raise InputError('--draw needs the images. Add --images DIR.')
    problems, refusal = decode_images(splits, Path(draw) if draw else None, options), None
    if not (problems or split or data.is_one_file):
        try:
            data = data.for_training()
        except InputError as error:
            refusal = str(error)
    return CheckResult(data.summary(), bool(splits), problems, refusal)


def convert(
    labels: Existing,
    *,
    out: FilePath,
    to: Annotated[str, Flag(choices=OUTPUT_FORMATS)] | None = None,
    images: Folder | None = None,
    split: str | None = None,
    format: LabelFormat | None = None,
    force: bool = False,
    exif: Exif | None = None,
    bit_depth: Positive | None = None,
) -> ConvertResult:
    """Convert a labelled dataset to COCO, YOLO, Pascal VOC or labelme.

    Args:
        labels: A dataset's folder in any format, its data.yaml, or one label file.
        out: The folder for the converted dataset, or a .json file for its labels alone, as COCO.
        to: The format in which to write the folder, with the images and the splits.
        images: The folder of the images, if it is not found automatically.
        split: Convert only this split, such as val.
        format: The label format to read, if the folder holds several.
        force: Replace the output of an earlier conversion, unless it has been changed.
        exif: Apply or ignore the EXIF orientation of the images.
        bit_depth: How many bits of a 16-bit image hold data, such as 12.
    """
    from .formats.coco import write_coco
    from .reading import read_dataset
    from .split_names import WHOLE
    from .writing import check_destination, splits_to_write, write_dataset

    options = ImageOptions(exif, bit_depth)
    check_choice('to', to, (None, *OUTPUT_FORMATS))
    out, is_file = Path(out), Path(out).suffix.lower() == '.json'
    if not to and not is_file:
        raise InputError(f'{out} must end in .json for a COCO file. For a folder, add --to.')
    if is_file and to not in (None, 'coco'):
        raise InputError(f'--to {to} writes a folder, so {out} must not end in .json.')
    if out.exists() and not force and (is_file or not out.is_dir() or any(out.iterdir())):
        raise InputError(f'{out} exists. Choose another name, or pass --force.')
    data = read_dataset(labels, images, format, image_options=options)
    inputs = [labels, *(file for files in data.label_files.values() for file in files)]
    data = data.only(split) if split else data
    data.report()
    if not is_file:
        check_destination(data, out.resolve())
        splits = splits_to_write(data, str(to))
        return ConvertResult(splits, None, write_dataset(splits, out, str(to), options))
    guard = OutputGuard('convert', inputs)
    guard.check(out)
    whole = data.split(WHOLE)
    write_coco(whole.labels, out)
    guard.record(out)
    return ConvertResult({WHOLE: whole}, whole.images, [])
