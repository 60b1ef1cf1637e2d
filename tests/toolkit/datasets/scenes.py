"""Images for the tests of duplicates and drawn splits."""

import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from tests.toolkit.datasets import examples


def scene(seed, size=(96, 64)):
    """Soft patches of color. No two seeds look alike."""
    patches = np.random.default_rng(seed).integers(0, 256, (6, 6, 3), np.uint8)
    return Image.fromarray(patches).resize(size, Image.BICUBIC)


def form(seed):
    """One printed form, on which no two seeds sign alike."""
    page, rng = Image.new('RGB', (128, 176), 'white'), np.random.default_rng(seed)
    pen = ImageDraw.Draw(page)
    for y in range(10, 120, 6):
        pen.line([10, y, 30 + 7 * y % 90, y], 'black', 2)
    pen.line([(60 + 4 * i, 140 + int(rng.integers(20))) for i in range(12)], 'navy')
    return page


def part(seed):
    """A part in a jig, with one faint scratch."""
    image, rng = (
        scene(0, (320, 240)).point(lambda value: 60 + value // 2),
        np.random.default_rng(seed),
    )
    pixels, x, y = np.array(image), int(rng.integers(290)), int(rng.integers(230))
    pixels[y : y + 2, x : x + 20] -= 25
    return Image.fromarray(pixels)


def frame(number, clip=0):
    """Of a pan by one pixel a frame."""
    return scene(clip, (400, 120)).crop((number, 0, number + 160, 120))


def add(name, image, row='0 .5 .5 .4 .4', **saving):
    """Add an image to the YOLO dataset in d/, and return its path."""
    path = Path('d/images', name)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **saving)
    examples.write(Path('d/labels', name).with_suffix('.txt'), row)
    examples.write('d/classes.txt', 'a\nb\nc')
    return os.path.abspath(path)


def remove(path):
    os.remove(path), os.remove(Path(str(path).replace('images', 'labels')).with_suffix('.txt'))


def scenes_in(split):
    return {Path(path).stem.partition('_')[0] for path in split.paths()}
