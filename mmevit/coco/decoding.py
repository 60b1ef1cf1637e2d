"""Pixels from an image file's bytes. Pillow decodes all but 16-bit files, which it would clip."""

import io
import os
import re
import threading
from typing import IO, Any

import cv2
import numpy as np
import simplejpeg
from PIL import Image, ImageStat

from ..utils.errors import InputError

BITS_TAG = 258
END_MARKERS = {'JPEG': b'\xff\xd9', 'MPO': b'\xff\xd9', 'PNG': b'IEND\xaeB`\x82'}
SHOWS_ITS_END = (*END_MARKERS, 'WEBP')
PADDING = 16  # bytes: cameras leave a few between a JPEG's segments
_PIL_LIMIT = threading.Lock()


def open_image(file: IO[bytes], name: str) -> Any:
    """Reads the header alone."""
    file.seek(0)
    with _PIL_LIMIT:  # IMAGE_SIZE replaces Pillow's limit, which is below real photographs
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(file)
        except Exception:  # damaged bytes fail with errors of several types
            raise InputError(
                f'{name} is damaged or not an image that Pillow reads. '
                'Save it as JPEG or PNG, or remove it.'
            ) from None
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def is_deep(image: Image.Image, start: bytes = b'') -> bool:
    """Whether it has more than 8 bits a channel. Pillow's mode hides that for color."""
    bits = (
        start[24] if start.startswith(b'\x89PNG') else getattr(image, 'tag_v2', {}).get(BITS_TAG, 8)
    )
    return image.mode.startswith(('I', 'F')) or bool(np.max(bits) > 8)


def decode(data: bytes, name: str) -> np.ndarray:
    """BGR, with the file's own depth. Only a TIFF comes out turned upright."""
    image = open_image(io.BytesIO(data), name)
    if not is_deep(image, data[:32]):
        return flattened(image, name)
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION | cv2.IMREAD_ANYDEPTH
    if (pixels := cv2.imdecode(np.frombuffer(data, np.uint8), flags)) is None:
        raise _damaged(name, 'OpenCV cannot read it')
    return pixels


def flattened(image: Image.Image, name: str) -> np.ndarray:
    """8-bit BGR. What is transparent becomes white, or black if all the rest is white."""
    try:
        if image.has_transparency_data:
            image = image.convert('RGBA')
            alpha = image.getchannel('A')
            is_light = alpha.getbbox() and ImageStat.Stat(image.convert('L'), alpha).mean[0] > 224
            ground = Image.new('RGBA', image.size, 'black' if is_light else 'white')
            image = Image.alpha_composite(ground, image)
        rgb = np.asarray(image if image.mode == 'RGB' else image.convert('RGB'))
    except MemoryError:
        raise
    except Exception as error:  # each decoder has its own
        raise _damaged(name, error) from None
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)


def is_cut_short(file: IO[bytes], kind: str | None, start: bytes) -> bool:
    """For the formats in SHOWS_ITS_END, from a file at the place where `open_image` left it."""
    pixels_at, length = file.tell(), file.seek(0, os.SEEK_END)
    if kind == 'WEBP':
        return length < int.from_bytes(start[4:8], 'little') + 8
    if not (marker := END_MARKERS.get(kind or '')):
        return False
    file.seek(-len(marker), os.SEEK_END)
    if file.read() == marker:
        return False
    file.seek(pixels_at)  # phones append data after the end, and thumbnails have ends of their own
    return marker not in file.read()


def check_jpeg(data: bytes, name: str) -> None:
    """libjpeg fills in what is damaged and only warns, and Pillow does not pass that on."""
    if not data.startswith(b'\xff\xd8'):
        return
    try:
        simplejpeg.decode_jpeg(data, 'GRAY', min_height=1, min_width=1, strict=True)
    except ValueError as error:
        extra = re.search(r'(\d+) extraneous bytes', str(error))
        if 'Corrupt JPEG' in str(error) and not (extra and int(extra[1]) <= PADDING):
            raise _damaged(name, error) from None


def _damaged(name: str, cause: object) -> InputError:
    return InputError(f'{name} is damaged ({cause}). Copy it again, or remove it from the data.')
