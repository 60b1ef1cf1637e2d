from functools import partial
from pathlib import Path

import cv2
import mmcv
import numpy as np
import pytest
from PIL import Image, ImageOps

from mmevit.coco.images import ImageReader
from mmevit.utils.errors import InputError

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)


def oriented(orientation, name='a.jpg'):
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
    with Image.open('a.gif') as gif:
        assert np.array_equal(ImageReader().read('a.gif')[..., ::-1], gif.convert('RGB'))


@pytest.mark.parametrize('orientation', range(1, 9))
def test_each_orientation_in_both_frames(orientation):
    name = oriented(orientation, 'a.png')
    upright = ImageOps.exif_transpose(Image.open(name))
    assert np.array_equal(ImageReader('apply').read(name)[..., ::-1], upright)
    assert np.array_equal(ImageReader('ignore').read(name)[..., ::-1], PIXELS)


def test_the_labelled_size_chooses_the_frame():
    name = oriented(6)
    assert np.array_equal(ImageReader().read(name, (40, 60)), cv2.imread(name))
    stored = cv2.imread(name, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    assert np.array_equal(ImageReader().read(name, (60, 40)), stored)


@pytest.mark.parametrize(('orientation', 'size'), [(3, (60, 40)), (6, None)])
def test_a_frame_that_the_size_does_not_show_is_asked_for(orientation, size):
    with pytest.raises(InputError, match=r"a\.jpg has EXIF orientation.*exif='ignore'"):
        ImageReader().check(oriented(orientation), size)


@pytest.mark.parametrize('name', ['a.png', 'a.tif'])
def test_deep_images(name):
    cv2.imwrite(name, PIXELS.astype(np.uint16) << 4)
    with pytest.raises(InputError, match=r'use 12 bits.*bit_depth=12'):
        ImageReader().check(name)
    assert np.array_equal(ImageReader(bit_depth=12).read(name), PIXELS)
    cv2.imwrite(name, PIXELS.astype(np.uint16) << 8)
    assert np.array_equal(ImageReader().read(name), PIXELS)
    with pytest.raises(InputError, match='use 16 bits'):
        ImageReader(bit_depth=12).check(name)


def scene(channels=3):
    """Flat patches, in which every channel reaches both 0 and 255."""
    patches = PIXELS[:8, :12].copy()
    patches[0, 0], patches[0, 1] = 0, 255
    return patches.repeat(5, 0).repeat(5, 1)[..., :channels].astype(np.uint16)


@pytest.mark.parametrize('name', ['a.png', 'a.tif'])
@pytest.mark.parametrize('channels', [1, 3])
@pytest.mark.parametrize(
    ('gain', 'offset', 'bit_depth'),
    [(2, 29315, None), (2, 29315, 15), (3, 7800, 14), (16, 32768, None), (16, 0, 16), (1, 900, 12)],
)
def test_a_narrow_band_is_stretched(name, channels, gain, offset, bit_depth):
    cv2.imwrite(name, scene(channels) * gain + offset)
    reader = ImageReader(bit_depth=bit_depth)
    assert np.array_equal(reader.read(name)[..., :channels], scene(channels))
    if channels == 1:
        assert np.array_equal(reader.read(name, gray=True), scene(1)[..., 0])
        assert np.array_equal(reader.from_pil(Image.open(name)), reader.read(name))


def test_dead_pixels_padding_and_channel_offsets_do_not_hide_a_narrow_band():
    pixels = scene() * 2 + np.array([9000, 30000, 50000], np.uint16)
    pixels[12, 12], pixels[22, 22], pixels[:, 50:] = 65535, 3, 0
    cv2.imwrite('a.png', pixels)
    assert np.array_equal(ImageReader().read('a.png')[25:, :50], scene()[25:, :50])


@pytest.mark.parametrize(
    'pixels',
    [
        scene() * 100 + 20000,  # wide enough
        (scene() // 16 + 100) * 257,  # an 8-bit image of low contrast
        (scene() // 16 + 100) * 256,
        np.full((9, 9, 3), 30000, np.uint16),
        np.pad(np.arange(50000, 50048, dtype=np.uint16).reshape(4, 4, 3), ((9,), (9,), (0,))),
    ],
)
def test_other_16_bit_images_are_scaled_as_in_mmcv(pixels):
    cv2.imwrite('a.png', pixels)
    assert np.array_equal(ImageReader().read('a.png'), mmcv.imread('a.png'))


@pytest.mark.parametrize('name', ['a.png', 'a.tif'])
@pytest.mark.parametrize('bit_depth', [12, 16])
def test_transparency_at_16_bits_is_that_of_8_bits(name, bit_depth):
    pixels = np.zeros((20, 30, 4), np.uint8)
    pixels[5:15, 5:15] = 200, 30, 30, 255
    cv2.imwrite('8.png', pixels), cv2.imwrite(name, pixels.astype(np.uint16) << bit_depth - 8)
    assert np.array_equal(ImageReader(bit_depth=bit_depth).read(name), ImageReader().read('8.png'))


def test_gray_pixels_are_those_of_mmcv_with_or_without_the_orientation():
    upright = mmcv.imread(name := oriented(6), 'grayscale')
    assert np.array_equal(ImageReader('apply').read(name, gray=True), upright)
    assert np.array_equal(ImageReader('ignore').read(name, gray=True), np.rot90(upright))


@pytest.mark.parametrize('name', ['a.jpg', 'a.png', 'a.webp'])
@pytest.mark.parametrize(
    ('damage', 'message'),
    [
        (lambda data: data[: len(data) // 2], 'is cut short|is damaged'),
        (lambda data: b'', 'is empty'),
        (lambda data: b'<html>', 'not an image'),
    ],
)
def test_a_damaged_image_is_named(name, damage, message):
    Image.fromarray(PIXELS).save(name)
    Path(name).write_bytes(damage(Path(name).read_bytes()))
    with pytest.raises(InputError, match=f'{name} .*({message})'):
        ImageReader().check(name)


def test_data_after_the_end_of_a_jpeg_is_no_damage():
    name = oriented(1)
    expected = cv2.imread(name)
    Path(name).write_bytes(Path(name).read_bytes() + b'motion photo \xff\xda')
    assert np.array_equal(ImageReader().read(name), expected)


def test_sizes(monkeypatch):
    with pytest.raises(InputError, match='is 60x40, but the annotations say 120x80'):
        ImageReader().check(oriented(1), (120, 80))
    Image.new('1', (20000, 10000)).save('large.png')
    assert ImageReader().check('large.png').size == (20000, 10000)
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
    assert ImageReader().check(name).size == (60, 40)
    Path(name).write_bytes(Path(name).read_bytes()[:2000])
    with pytest.raises(InputError, match=f'{name} is damaged'):
        ImageReader().check(name)


def test_a_jpeg_with_a_hole_is_refused_and_padding_is_not():
    data = Path(oriented(1)).read_bytes()
    Path('a.jpg').write_bytes(data[:-2] + bytes(12) + data[-2:])
    assert ImageReader().read('a.jpg', strict=True).shape == (40, 60, 3)
    assert ImageReader().check('a.jpg').size == (60, 40)
    Path('a.jpg').write_bytes(data[:1500] + data[2000:])
    for read in (ImageReader().check, partial(ImageReader().read, strict=True)):
        with pytest.raises(InputError, match=r'a\.jpg is damaged'):
            read('a.jpg')


def test_real_photographs_are_those_of_mmcv(shared):
    for path in sorted(map(str, shared.glob('data/coco_sample/val2017/*.jpg'))):
        assert np.array_equal(ImageReader('apply').read(path, strict=True), mmcv.imread(path))
