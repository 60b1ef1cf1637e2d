"""Generate a small COCO-format dataset of overlapping shapes on clutter, for the quick start."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as coco_mask

from ...coco.masks import as_text
from ...coco.records import parse_coco
from .formats.coco import write_coco

CLASSES = ('circle', 'square', 'triangle', 'star')
SIZE = 128
MIN_VISIBLE = 0.65  # the fraction of a shape that later ones must leave visible


def generate(root: Path, train: int = 1600, val: int = 100, seed: int = 0) -> None:
    """Fill `root` in COCO 2017's layout."""
    for index, (split, count) in enumerate((('train', train), ('val', val))):
        rng = np.random.default_rng([seed, index])
        folder = root / f'{split}2017'
        folder.mkdir(parents=True, exist_ok=True)
        images: list[dict[str, Any]] = []
        annotations: list[dict[str, Any]] = []
        for image_id in range(1, count + 1):
            image, objects = _scene(rng)
            name = f'{split}_{image_id:04}.jpg'
            (folder / name).write_bytes(cv2.imencode('.jpg', image)[1].tobytes())
            images.append(dict(id=image_id, file_name=name, width=SIZE, height=SIZE))
            for label, mask in objects:
                record = dict(id=len(annotations) + 1, image_id=image_id, category_id=label + 1)
                annotations.append(record | _geometry(mask))
        categories = [dict(id=i, name=name) for i, name in enumerate(CLASSES, start=1)]
        coco = dict(images=images, annotations=annotations, categories=categories)
        write_coco(parse_coco(coco, split), root / 'annotations' / f'instances_{split}2017.json')


def _scene(rng: np.random.Generator) -> tuple[np.ndarray, list[tuple[int, np.ndarray]]]:
    patches = rng.integers(0, 110, (6, 6, 3), dtype=np.uint8)
    image = cv2.resize(patches, (SIZE, SIZE), interpolation=cv2.INTER_CUBIC)
    for _ in range(8):
        start, end, speck = rng.integers(0, SIZE, (3, 2)).tolist()
        cv2.line(image, start, end, rng.integers(0, 200, 3).tolist(), 1, cv2.LINE_AA)
        cv2.circle(image, speck, 2, rng.integers(0, 256, 3).tolist(), -1)

    objects: list[tuple[int, np.ndarray]] = []  # each with its whole, unhidden mask
    for _ in range(rng.integers(2, 7)):
        label = int(rng.integers(len(CLASSES)))
        canvas = np.zeros((SIZE, SIZE), np.uint8)
        mask = cv2.fillPoly(canvas, [_outline(CLASSES[label], rng)], (1,)).astype(bool)
        tried = [*objects, (label, mask)]
        pairs = zip(_visible(tried), tried, strict=True)
        if all(seen.sum() >= MIN_VISIBLE * whole.sum() for (_, seen), (_, whole) in pairs):
            objects = tried
            image[mask] = rng.permutation([rng.integers(170, 256), *rng.integers(0, 256, 2)])
    noisy = image + rng.normal(0, 5, image.shape)
    return noisy.clip(0, 255).astype(np.uint8), _visible(objects)


def _outline(shape: str, rng: np.random.Generator) -> np.ndarray:
    radii = np.array(
        {'circle': [0.85] * 32, 'square': [1] * 4, 'triangle': [1] * 3, 'star': [1, 0.45] * 5}[
            shape
        ]
    )
    angles = rng.uniform(0, 2 * np.pi) + np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    radius = rng.uniform(13, 26)
    center = rng.uniform(radius, SIZE - radius, 2)
    points = center + radius * radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return points.round().astype(np.int32)


def _visible(objects: list[tuple[int, np.ndarray]]) -> list[tuple[int, np.ndarray]]:
    covered = np.zeros((SIZE, SIZE), bool)
    seen = []
    for label, mask in reversed(objects):
        seen.append((label, mask & ~covered))
        covered |= mask
    return seen[::-1]


def _geometry(mask: np.ndarray) -> dict[str, Any]:
    rle = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    return dict(
        bbox=coco_mask.toBbox(rle).tolist(),
        area=int(mask.sum()),
        iscrowd=0,
        segmentation=as_text(rle),
    )
