"""Decode an image file's bytes, and detect damage that decoders pass over in silence."""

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
from .bit_depth import to_8_bits

BITS_TAG = 258
END_MARKERS = {'JPEG': b'\xff\xd9', 'MPO': b'\xff\xd9', 'PNG': b'IEND\xaeB`\x82'}
PADDING = 16  # bytes: cameras leave a few between a JPEG's segments
_PIL_LIMIT = threading.Lock()


def open_image(file: IO[bytes], name: str) -> Any:
    """Open an image with Pillow, which reads only its header."""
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


def decode(data: bytes, name: str, bit_depth: int | None, gray: bool = False) -> np.ndarray:
    """Return 8-bit BGR or gray pixels. Only a TIFF has its EXIF orientation applied."""
    image = open_image(io.BytesIO(data), name)
    if not gray and not is_deep(image, data[:32]):
        return flattened(image, name)
    # Pillow would clip 16-bit data, and one-channel models are used to OpenCV's gray levels.
    if gray:
        pixels = decode_with_opencv(data, name, cv2.IMREAD_GRAYSCALE)
        return pixels if pixels.dtype == np.uint8 else to_8_bits(pixels, bit_depth, name)
    bgr = to_8_bits(decode_with_opencv(data, name, cv2.IMREAD_COLOR), bit_depth, name)
    if image.mode != 'RGBA':
        return bgr
    alpha = decode_with_opencv(data, name, cv2.IMREAD_UNCHANGED)[..., -1]
    if alpha.min() == alpha.max():
        return bgr
    alpha = cv2.convertScaleAbs(alpha, alpha=255 / alpha.max())
    return flattened(Image.fromarray(np.dstack([bgr[..., ::-1], alpha])), name)


def decode_with_opencv(data: bytes, name: str, flags: int) -> np.ndarray:
    """Return the pixels with the file's own bit depth."""
    flags |= cv2.IMREAD_IGNORE_ORIENTATION | cv2.IMREAD_ANYDEPTH
    if (pixels := cv2.imdecode(np.frombuffer(data, np.uint8), flags)) is None:
        raise _damaged(name, 'OpenCV cannot read it')
    return pixels


def flattened(image: Image.Image, name: str) -> np.ndarray:
    """Return 8-bit BGR. What is transparent becomes white, or black if the rest is white."""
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
    """Whether a JPEG, PNG or WebP file lacks its end. Call it right after `open_image`."""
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


def check_jpeg(data: bytes, name: str) -> bool:
    """Refuse a JPEG that is damaged in the middle, and return whether it is known to be intact.

    libjpeg fills in the damaged part and only warns, and Pillow does not pass the warning on.
    """
    if not data.startswith(b'\xff\xd8'):
        return False
    try:
        simplejpeg.decode_jpeg(data, 'GRAY', min_height=1, min_width=1, strict=True)
    except ValueError as error:
        extra = re.search(r'(\d+) extraneous bytes', str(error))
        if 'Corrupt JPEG' in str(error) and not (extra and int(extra[1]) <= PADDING):
            raise _damaged(name, error) from None
        return False
    return True


def _damaged(name: str, cause: object) -> InputError:
    return InputError(f'{name} is damaged ({cause}). Copy it again, or remove it from the data.')
