from pathlib import Path

import cv2
import mmcv
import numpy as np
import pytest
from PIL import Image, ImageOps

from mmevit.coco.images import ImageReader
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


@pytest.mark.parametrize(('ink', 'ground'), [(0, 255), (255, 0)])
@pytest.mark.parametrize('mode', ['RGBA', 'LA'])
def test_ink_on_a_transparent_ground_stays_visible(mode, ink, ground):
    image = Image.new('RGBA', (4, 1), (ink, ink, ink, 0))
    image.putpixel((1, 0), (ink, ink, ink, 255))
    image.convert(mode).save('a.png')
    assert ImageReader().read('a.png')[0, :, 0].tolist() == [ground, ink, ground, ground]


@pytest.mark.parametrize('orientation', range(1, 9))
@pytest.mark.parametrize('depth', [8, 16])
def test_a_tiff_follows_exif_as_a_png_does(orientation, depth):
    gray = PIXELS[..., 0] if depth == 8 else PIXELS[..., 0].astype(np.uint16) << 8
    exif = Image.Exif()
    exif[274] = orientation
    for name in ('a.png', 'a.tif'):
        Image.fromarray(gray).save(name, exif=exif)
    for reader in (ImageReader('apply'), ImageReader('ignore')):
        assert np.array_equal(reader.read('a.tif'), reader.read('a.png'))


@pytest.mark.parametrize('name', ['a.tif', 'a.bmp', 'a.gif', 'a.ppm', 'a.jp2'])
def test_other_formats_are_found_cut_short_before_training(name):
    Image.fromarray(PIXELS).save(name)
    assert ImageReader().probe(name).size == (60, 40)
    Path(name).write_bytes(Path(name).read_bytes()[:2000])
    with pytest.raises(InputError, match=f'{name} is damaged'):
        ImageReader().probe(name)


def test_a_jpeg_with_a_hole_is_refused_and_padding_is_not():
    data = Path(turned(1)).read_bytes()
    Path('a.jpg').write_bytes(data[:-2] + bytes(12) + data[-2:])
    assert ImageReader().read('a.jpg', strict=True).shape == (40, 60, 3)
    Path('a.jpg').write_bytes(data[:1500] + data[2000:])
    with pytest.raises(InputError, match=r'a\.jpg is damaged'):
        ImageReader().read('a.jpg', strict=True)


def test_real_photographs_are_those_of_mmcv(shared):
    for path in sorted(map(str, shared.glob('data/coco_sample/val2017/*.jpg'))):
        assert np.array_equal(ImageReader('apply').read(path, strict=True), mmcv.imread(path))
