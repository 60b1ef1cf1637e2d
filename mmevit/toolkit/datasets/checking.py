"""Look through a labelled set and its pictures."""

from pathlib import Path
from typing import NamedTuple

from ...coco.annotations import size_of
from ...coco.labelled_images import Split, image_problems, reader_for
from ...coco.masks import to_rle
from ...coco.options import PictureOptions
from ...utils.boxes import from_xywh
from ...utils.errors import InputError
from .dataset import DataSet
from .drawing import draw_objects, legible_scale, picture_names, save_picture
from .summary import Summary


class CheckResult(NamedTuple):
    summary: Summary
    has_pictures: bool
    problems: list[str]  # a message for each picture that cannot be used
    refusal: str | None  # why `fit` would not take the set


def as_fit_takes_it(data: DataSet) -> tuple[DataSet, str | None]:
    try:
        return data.for_training(), None
    except InputError as error:
        return data, str(error)


def decode_pictures(splits: list[Split], draw: Path | None, options: PictureOptions) -> list[str]:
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
        bgr = reader_for(labels, options).read(path, size_of(image), strict=True)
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
