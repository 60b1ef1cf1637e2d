"""Draw boxes, masks and captions on a picture."""

from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import cv2
import numpy as np
from matplotlib import colormaps, font_manager
from PIL import Image, ImageDraw, ImageFont
from pycocotools import mask as coco_mask

from ..output import atomic

SHORTEST, LONGEST = 512, 2000  # the longer side is brought into this range, for legible text


class Mark(NamedTuple):
    box: Sequence[float]  # x, y, width, height
    label: int
    caption: str
    mask: dict[str, Any] | None = None  # an RLE


def save_picture(path: Path, bgr: np.ndarray, marks: Sequence[Mark]) -> None:
    side = max(bgr.shape[:2])
    scale = min(max(side, SHORTEST), LONGEST) / side
    size = tuple(max(1, round(n * scale)) for n in bgr.shape[1::-1])
    picture = Image.fromarray(cv2.resize(bgr[..., ::-1], size, interpolation=cv2.INTER_AREA))
    font_file = font_manager.findfont('DejaVu Sans')  # ships with matplotlib
    font = ImageFont.truetype(font_file, max(12, max(size) // 60))
    pen = ImageDraw.Draw(picture)
    for mark in marks:
        if mark.mask:
            shade = cv2.resize(coco_mask.decode(mark.mask) * np.uint8(110), size)
            picture.paste(_colour(mark.label), mask=Image.fromarray(shade))
    for mark in marks:
        x, y, w, h = (value * scale for value in mark.box)
        pen.rectangle((x, y, x + w, y + h), outline=_colour(mark.label), width=2)
        corner = (max(x, 0) + 2, max(y, 0))
        pen.rectangle(pen.textbbox(corner, mark.caption, font), fill=_colour(mark.label))
        pen.text(corner, mark.caption, 'white', font)
    with atomic(path) as partial:
        picture.save(partial, 'JPEG', quality=90)


def _colour(label: int) -> tuple[int, ...]:
    return tuple(map(int, colormaps['tab10'](label % 10, bytes=True)[:3]))


def picture_names(paths: Sequence[str]) -> list[str]:
    """A different file name for each image, even where two folders hold the same one."""
    taken: set[str] = set()
    names = []
    for position, path in enumerate(paths):
        name = PurePath(path).stem
        while name.casefold() in taken:
            name += f'_{position}'
        taken.add(name.casefold())
        names.append(f'{name}.drawn.jpg')
    return names
