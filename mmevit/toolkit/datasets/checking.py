"""Decode every image of a dataset, and draw its labels on request."""

from pathlib import Path

from ...coco.annotations import size_of
from ...coco.labelled_images import image_problems, reader_for
from ...coco.masks import to_rle
from ...coco.options import ImageOptions
from ...utils.boxes import from_xywh
from ...utils.outputs import OutputGuard
from .drawing import draw_objects, image_names, legible_scale, save_image
from .split import Split


def decode_images(splits: list[Split], draw: Path | None, options: ImageOptions) -> list[str]:
    """Return a message for each image that cannot be used. Drawings are saved in `draw`."""
    images = {
        split.path_of(split.labels.images[key]): (split.labels, key, objects)
        for split in splits
        for key, objects in split.labels.by_image().items()
    }
    names = zip(images, image_names(list(images)), strict=True)
    drawings = {path: draw / name for path, name in names} if draw else {}
    guard = OutputGuard('check --draw')
    guard.check(*drawings.values())
    classes = dict.fromkeys(name for split in splits for name in split.labels.class_counts())
    colors = {name: position for position, name in enumerate(classes)}

    def decode(path: str) -> None:
        labels, key, objects = images[path]
        bgr = reader_for(labels, options).read(path, size_of(labels.images[key]), strict=True)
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
        save_image(drawings[path], drawn)
        guard.record(drawings[path])

    return image_problems(list(images), decode, 'Decoding')
