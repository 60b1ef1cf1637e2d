"""Look through a labelled dataset and its images."""

from pathlib import Path
from typing import NamedTuple

from ...coco.annotations import size_of
from ...coco.labelled_images import image_problems, reader_for
from ...coco.masks import to_rle
from ...coco.options import ImageOptions
from ...utils.boxes import from_xywh
from ...utils.errors import InputError
from .dataset import Dataset
from .drawing import draw_objects, image_names, legible_scale, save_image
from .split import Split
from .summary import Summary


class CheckResult(NamedTuple):
    summary: Summary
    has_images: bool
    problems: list[str]  # a message for each image that cannot be used
    refusal: str | None  # why `fit` would not take the dataset


def as_fit_takes_it(data: Dataset) -> tuple[Dataset, str | None]:
    try:
        return data.for_training(), None
    except InputError as error:
        return data, str(error)


def decode_images(splits: list[Split], draw: Path | None, options: ImageOptions) -> list[str]:
    pictures = {
        split.path_of(image): (split.labels, image, objects)
        for split in splits
        for image, objects in zip(
            split.labels.images.values(), split.labels.by_image().values(), strict=True
        )
    }
    names = dict(zip(pictures, image_names(list(pictures)), strict=True)) if draw else {}
    classes = dict.fromkeys(name for split in splits for name in split.labels.class_counts())
    colors = {name: position for position, name in enumerate(classes)}

    def decode(path: str) -> None:
        labels, image, objects = pictures[path]
        bgr = reader_for(labels, options).read(path, size_of(image), strict=True)
        if not draw:
            return
        captions, size = list(map(labels.class_of, objects)), (bgr.shape[1], bgr.shape[0])
        drawn = draw_objects(
            bgr[..., ::-1],
            from_xywh([each['bbox'] for each in objects]),
            [colors[name] for name in captions],
            captions,
            [to_rle(a['segmentation'], size) if a['segmentation'] else None for a in objects],
            legible_scale(bgr),
        )
        save_image(draw / names[path], drawn)

    return image_problems(list(pictures), decode, 'Decoding')
