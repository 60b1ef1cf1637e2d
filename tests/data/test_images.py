from pathlib import Path

import cv2
import mmcv
import numpy as np
import pytest
from PIL import Image, ImageOps

from mmevit.data.images import ImageReader
from mmevit.utils.errors import InputError

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)


def turned(orientation, name='a.jpg'):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(PIXELS).save(name, exif=exif, subsampling=0)
    return name


@pytest.mark.parametrize('mode', ['RGB', 'L', 'RGBA', 'P'])
@pytest.mark.parametrize('suffix', ['png', 'bmp', 'tif', 'webp'])
def test_pixels_are_those_of_mmcv(suffix, mode):
    Image.fromarray(PIXELS).convert(mode).save(name := f'é.{suffix}')
    assert np.array_equal(ImageReader().read(name, (60, 40)), mmcv.imread(name))


def test_gif():
    Image.fromarray(PIXELS).save('a.gif')
    assert np.array_equal(
        ImageReader().read('a.gif')[..., ::-1], Image.open('a.gif').convert('RGB')
    )


@pytest.mark.parametrize('orientation', range(1, 9))
def test_each_orientation_in_both_frames(orientation):
    name = turned(orientation, 'a.png')
    upright = ImageOps.exif_transpose(Image.open(name))
    assert np.array_equal(ImageReader('apply').read(name)[..., ::-1], upright)
    assert np.array_equal(ImageReader('ignore').read(name)[..., ::-1], PIXELS)


def test_the_labelled_size_chooses_the_frame():
    name = turned(6)
    assert np.array_equal(ImageReader().read(name, (40, 60)), cv2.imread(name))
    stored = cv2.imread(name, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    assert np.array_equal(ImageReader().read(name, (60, 40)), stored)


@pytest.mark.parametrize(('orientation', 'size'), [(3, (60, 40)), (6, None)])
def test_a_frame_that_the_size_does_not_show_is_asked_for(orientation, size):
    with pytest.raises(InputError, match=r"a\.jpg has EXIF orientation.*exif='ignore'"):
        ImageReader().probe(turned(orientation), size)


@pytest.mark.parametrize('name', ['a.png', 'a.tif'])
def test_deep_images(name):
    cv2.imwrite(name, PIXELS.astype(np.uint16) << 4)
    with pytest.raises(InputError, match=r'use 12 bits.*bit_depth=12'):
        ImageReader().probe(name)
    assert np.array_equal(ImageReader(bit_depth=12).read(name), PIXELS)
    cv2.imwrite(name, PIXELS.astype(np.uint16) << 8)
    assert np.array_equal(ImageReader().read(name), PIXELS)
    with pytest.raises(InputError, match='use 16 bits'):
        ImageReader(bit_depth=12).read(name)


@pytest.mark.parametrize('name', ['a.jpg', 'a.png', 'a.webp'])
@pytest.mark.parametrize(
    ('damage', 'message'),
    [
        (lambda data: data[: len(data) // 2], 'is cut short|is damaged'),
        (lambda data: b'', 'is empty'),
        (lambda data: b'<html>', 'not an image'),
    ],
)
def test_a_damaged_image_is_named_without_decoding(name, damage, message):
    Image.fromarray(PIXELS).save(name)
    Path(name).write_bytes(damage(Path(name).read_bytes()))
    with pytest.raises(InputError, match=f'{name} .*({message})'):
        ImageReader().probe(name)


def test_data_after_the_end_of_a_jpeg_is_no_damage():
    name = turned(1)
    expected = cv2.imread(name)
    Path(name).write_bytes(Path(name).read_bytes() + b'motion photo \xff\xda')
    assert np.array_equal(ImageReader().read(name), expected)


def test_sizes(monkeypatch):
    with pytest.raises(InputError, match='is 60x40, but the annotations say 120x80'):
        ImageReader().probe(turned(1), (120, 80))
    Image.new('1', (20000, 10000)).save('large.png')
    assert ImageReader().probe('large.png').size == (20000, 10000)
    monkeypatch.setenv('MMEVIT_MAX_MEGAPIXELS', '150')
    with pytest.raises(InputError, match='has 200 megapixels, over the limit of 150'):
        ImageReader().read('large.png')
