"""Look through a labelled set and its pictures."""

from pathlib import Path
from typing import Any, NamedTuple

from ..data.account import Account
from ..data.data_set import DataSet, read_data_set
from ..data.labelled_images import Split, image_options, image_problems, reader_for
from ..data.labels.label_set import size_of
from ..data.labels.masks import to_rle
from ..utils.boxes import from_xywh
from ..utils.errors import InputError
from ..utils.files import make_folder
from ..utils.parameters import Exif, Existing, Folder, LabelFormat, Positive
from ..visualize.detections import draw_objects, legible_scale, picture_names, save_picture


class Findings(NamedTuple):
    account: Account
    has_pictures: bool
    problems: list[str]  # a message for each picture that cannot be used
    refusal: str | None  # why `fit` would not take the set


def check(
    annotations: Existing,
    *,
    images: Folder | None = None,
    split: str | None = None,
    format: LabelFormat | None = None,
    draw: Folder | None = None,
    exif: Exif | None = None,
    bit_depth: Positive | None = None,
) -> Findings:
    """Show what a labelled set holds, and find what would stop training on it.

    Args:
        annotations: A folder with labels in any format, its data.yaml, or one label file.
        images: The folder of the pictures, if it is not found.
        split: Check only this split, such as val.
        format: Which labels to read, where the folder holds several kinds.
        draw: A folder to save each picture in, with its labels drawn on it.
        exif: Read turned photographs upright, or as they are stored.
        bit_depth: How many bits of a 16-bit image hold data.
    """
    options = image_options(exif, bit_depth)
    data = read_data_set(annotations, images, format, need_pictures=False, **options)
    data = data.only(split) if split else data
    splits = [each for each in data.splits.values() if each.images]
    if draw and not splits:
        raise InputError('--draw needs the images. Add --images DIR.')
    if draw:
        make_folder(draw)
    problems, refusal = _decode(splits, Path(draw) if draw else None, options), None
    if not (problems or split or data.is_one_file):
        data, refusal = _as_fit_takes_it(data)
    return Findings(data.account(), bool(splits), problems, refusal)


def _as_fit_takes_it(data: DataSet) -> tuple[DataSet, str | None]:
    try:
        return data.for_training(), None
    except InputError as error:
        return data, str(error)


def _decode(splits: list[Split], draw: Path | None, options: dict[str, Any]) -> list[str]:
    pictures = {
        split.path_of(image): (split.labels, image, objects)
        for split in splits
        for image, objects in zip(
            split.labels.images.values(), split.labels.by_image().values(), strict=True
        )
    }
    names = dict(zip(pictures, picture_names(list(pictures)), strict=True)) if draw else {}
    classes = dict.fromkeys(name for split in splits for name in split.labels.class_counts())
    colours = {name: position for position, name in enumerate(classes)}

    def decode(path: str) -> None:
        labels, image, objects = pictures[path]
        bgr = reader_for(labels, **options).read(path, size_of(image), strict=True)
        if not draw:
            return
        captions, size = list(map(labels.class_of, objects)), (bgr.shape[1], bgr.shape[0])
        drawn = draw_objects(
            bgr[..., ::-1],
            from_xywh([each['bbox'] for each in objects]),
            [colours[name] for name in captions],
            captions,
            [to_rle(a['segmentation'], size) if a['segmentation'] else None for a in objects],
            legible_scale(bgr),
        )
        save_picture(draw / names[path], drawn)

    return image_problems(list(pictures), decode, 'Decoding')
