"""Draw boxes, masks, regions and captions on an image."""

from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

import cv2
import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw
from pycocotools import mask as coco_mask

from ...utils.files import atomic
from .fonts import font_for

SHORTEST, LONGEST = 512, 2000  # a saved image's longer side is brought into this range
CAPTION_FRACTION = 0.05  # of an image that captions may cover
FEW, LEGEND_ROWS = 5, 12
LONGEST_STEM = 200  # bytes: file systems allow 255 for a name, and ours get suffixes


def draw_objects(
    rgb: np.ndarray,
    boxes: np.ndarray,
    labels: Sequence[int],
    captions: Sequence[str],
    masks: Sequence[dict[str, Any] | None] | None = None,
    scale: float = 1.0,
    legend: Mapping[int, str] | None = None,
) -> Image.Image:
    """Draw boxes, as x1, y1, x2, y2, and masks, as RLEs.

    In a crowd only the first objects get captions, and `legend` names the colors of the others.
    """
    image = _resized(rgb, scale)
    for label, mask in zip(labels, masks or (), strict=False):
        if mask:
            opacity = cv2.resize(coco_mask.decode(mask) * np.uint8(110), image.size)
            image.paste(_color(label), mask=Image.fromarray(opacity))
    pen = ImageDraw.Draw(image)
    scaled = (boxes * scale).tolist()
    for (x1, y1, x2, y2), label in reversed(list(zip(scaled, labels, strict=True))):
        pen.rectangle((x1, y1, max(x1, x2), max(y1, y2)), outline=_color(label), width=2)

    covered, spent, bare = np.zeros(image.size[::-1], bool), 0, []
    for (x1, y1, *_), label, caption in zip(scaled, labels, captions, strict=True):
        _, _, width, height = map(int, _extent(image, (0, 0), caption))
        x, y = int(max(min(x1, image.width - width), 0)), int(max(y1 - height, 0))
        area = covered[y : y + height, x : x + width]
        if area.any() or spent > max(CAPTION_FRACTION * covered.size, FEW * area.size):
            bare.append(label)
            continue
        area[:], spent = True, spent + area.size
        _write(image, (x, y), caption, label)
    if legend and len(bare) > FEW:
        _write_legend(image, {label: legend[label] for label in bare})
    return image


def _write_legend(image: Image.Image, names: Mapping[int, str]) -> None:
    top = 0.0
    for label, name in list(names.items())[:LEGEND_ROWS]:
        top = _write(image, (2, top), name, label)


def draw_regions(
    rgb: np.ndarray,
    label_map: np.ndarray,
    labels: Sequence[int],
    captions: Sequence[str],
    scale: float = 1.0,
) -> Image.Image:
    """Draw a label map. Colors repeat, so each caption stands where its region is thickest."""
    image = _resized(rgb, scale)
    label_map = cv2.resize(label_map, image.size, interpolation=cv2.INTER_NEAREST_EXACT)
    for label in labels:
        image.paste(_color(label), mask=Image.fromarray((label_map == label) * np.uint8(110)))
    for label, caption in zip(labels, captions, strict=True):
        region = np.pad(label_map == label, 1).astype(np.uint8)
        _, depth, _, (x, y) = cv2.minMaxLoc(cv2.distanceTransform(region, cv2.DIST_L2, 3))
        if depth:
            _write(image, (max(x - depth / 2, 0), y - 1), caption, label)
    return image


def draw_captions(
    rgb: np.ndarray, labels: Sequence[int], captions: Sequence[str], scale: float = 1.0
) -> Image.Image:
    """Write captions one below the other, in the top left corner."""
    image, top = _resized(rgb, scale), 0.0
    for label, caption in zip(labels, captions, strict=True):
        top = _write(image, (2, top), caption, label)
    return image


def legible_scale(rgb: np.ndarray) -> float:
    side = max(rgb.shape[:2])
    return min(max(side, SHORTEST), LONGEST) / side


def save_image(path: Path, image: Image.Image) -> None:
    with atomic(path) as partial:
        image.save(partial, 'JPEG', quality=90)


def save_label_map(path: Path, label_map: np.ndarray) -> None:
    with atomic(path) as partial:
        Image.fromarray(label_map).save(partial, 'PNG')


def image_names(paths: Sequence[str]) -> list[str]:
    """Return a different file name for each drawing, even where two folders hold the same one."""
    taken: set[str] = set()
    names = []
    for position, path in enumerate(paths):
        name = PurePath(path).stem.encode(errors='replace')[:LONGEST_STEM].decode(errors='ignore')
        while name.casefold() in taken:
            name += f'_{position}'
        taken.add(name.casefold())
        names.append(f'{name}.drawn.jpg')
    return names


def _resized(rgb: np.ndarray, scale: float) -> Image.Image:
    size = tuple(max(1, round(side * scale)) for side in rgb.shape[1::-1])
    return Image.fromarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA))


def _write(image: Image.Image, corner: tuple[float, float], caption: str, label: int) -> float:
    """Write a caption, and return its lower edge."""
    pen, extent = ImageDraw.Draw(image), _extent(image, corner, caption)
    pen.rectangle(extent, fill=_color(label))
    pen.text(corner, caption, 'white', _font(image, caption))
    return extent[3]


def _extent(image: Image.Image, corner: tuple[float, float], caption: str) -> tuple[float, ...]:
    return ImageDraw.Draw(image).textbbox(corner, caption, _font(image, caption))


def _font(image: Image.Image, caption: str) -> Any:
    return font_for(caption, max(12, max(image.size) // 60))


def _color(label: int) -> tuple[int, ...]:
    # White text is legible on all of these.
    palette, step = ('tab10', 1) if label % 20 < 10 else ('tab20b', 2)
    return tuple(map(int, colormaps[palette](int(label) % 10 * step, bytes=True)[:3]))
