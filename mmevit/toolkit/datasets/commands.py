"""The commands `check` and `convert`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from ...coco.options import ImageOptions
from ...utils.errors import InputError, check_choice
from ...utils.files import FilePath, make_folder
from ...utils.keywords import with_flat_options
from ...utils.outputs import COCO_LABELS, Outputs
from ...utils.parameters import Existing, Flag, Folder, LabelFormat

if TYPE_CHECKING:
    from .checking import CheckResult
    from .converting import Converted


@with_flat_options
def check(
    annotations: Existing,
    *,
    images: Folder | None = None,
    split: str | None = None,
    format: LabelFormat | None = None,
    draw: Folder | None = None,
    pictures: ImageOptions,
) -> 'CheckResult':
    """Show what a labelled dataset holds, and find what would stop training on it.

    Args:
        annotations: A folder with labels in any format, its data.yaml, or one label file.
        images: The folder of the images, if it is not found.
        split: Check only this split, such as val.
        format: Which labels to read, where the folder holds several kinds.
        draw: A folder to save each image in, with its labels drawn on it.
    """
    from .checking import CheckResult, as_fit_takes_it, decode_images
    from .reading import read_dataset

    data = read_dataset(annotations, images, format, need_images=False, image_options=pictures)
    data = data.only(split) if split else data
    splits = [each for each in data.splits.values() if each.images]
    if draw and not splits:
        raise InputError('--draw needs the images. Add --images DIR.')
    if draw:
        make_folder(draw)
    problems, refusal = decode_images(splits, Path(draw) if draw else None, pictures), None
    if not (problems or split or data.is_one_file):
        data, refusal = as_fit_takes_it(data)
    return CheckResult(data.summary(), bool(splits), problems, refusal)


@with_flat_options
def convert(
    labels: Existing,
    *,
    out: FilePath,
    to: Annotated[str, Flag(choices=('coco', 'yolo', 'voc', 'labelme'))] | None = None,
    images: Folder | None = None,
    split: str | None = None,
    format: LabelFormat | None = None,
    force: bool = False,
    pictures: ImageOptions,
) -> 'Converted':
    """Write a labelled dataset as COCO, YOLO, Pascal VOC or labelme.

    Args:
        labels: A folder with labels in any format, its data.yaml, or one label file.
        out: A .json file for the labels alone, as COCO. With `to`, a folder for the whole dataset.
        to: The format in which to write the dataset, with its images and its splits.
        images: The folder of the images, if it is not found.
        split: Write only this split, such as val.
        format: Which labels to read, where the folder holds several kinds.
        force: Replace what an earlier conversion wrote.
    """
    from .converting import Converted, write_whole_set
    from .formats.coco import write_coco
    from .reading import read_dataset
    from .split_names import WHOLE

    check_choice('to', to, (None, 'coco', 'yolo', 'voc', 'labelme'))
    out, is_file = Path(out), Path(out).suffix.lower() == '.json'
    if not to and not is_file:
        raise InputError(f'{out} must end in .json for a COCO file. For a folder, add --to.')
    if is_file and to not in (None, 'coco'):
        raise InputError(f'--to {to} writes a folder, so {out} must not end in .json.')
    outputs = Outputs(labels)
    if out.exists() and not force and (is_file or not out.is_dir() or any(out.iterdir())):
        raise InputError(f'{out} exists. Choose another name, or pass --force.')
    data = read_dataset(labels, images, format, image_options=pictures)
    outputs.add_inputs(file for files in data.label_files.values() for file in files)
    data = data.only(split) if split else data
    data.report()
    if not is_file:
        return write_whole_set(data, out, str(to), pictures)
    whole = data.split(WHOLE)
    outputs.claim(out, COCO_LABELS)
    write_coco(whole.labels, out)
    return Converted({WHOLE: whole}, whole.images, [])
