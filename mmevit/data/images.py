"""Read an image as its labels saw it, or say why that cannot be done."""

import io
import os
import threading
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

import cv2
import numpy as np
from PIL import Image

from ..errors import InputError, check_choice
from .limits import IMAGE_SIZE

Size = tuple[int, int]  # width, height
EXTENSIONS = (
    '.bmp',
    '.gif',
    '.jfif',
    '.jpeg',
    '.jpg',
    '.pgm',
    '.png',
    '.ppm',
    '.tif',
    '.tiff',
    '.webp',
)
ORIENTATION_TAG, BITS_TAG = 274, 258

# For each EXIF orientation: swap the axes, then step through rows and columns this way.
UPRIGHT = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
_PIL_LIMIT = threading.Lock()


class Header(NamedTuple):
    size: Size  # in the frame of the labels
    orientation: int  # the turn that leads from the stored pixels to that frame
    deep: bool  # more than 8 bits a channel


@dataclass(frozen=True)
class ImageReader:
    """
    Args:
        exif: The frame that labels on a turned photograph use: 'apply' for the upright one,
            'ignore' for the stored one, and 'auto' to tell from the labelled size.
        bit_depth: How many bits of a 16-bit image hold data.
    """

    exif: str = 'auto'
    bit_depth: int | None = None

    def __post_init__(self) -> None:
        check_choice('exif', self.exif, ('auto', 'apply', 'ignore'))
        check_choice('bit_depth', self.bit_depth, (None, *range(8, 17)))

    def probe(self, path: str, size: Size | None = None) -> Header:
        """Check an image by its two ends. Only a deep one is decoded, to see its range."""
        with _opened(path) as file:
            header = self._header(file, path, size)
        if header.deep and not self.bit_depth:
            self.read(path, size)
        return header

    def read(self, path: str, size: Size | None = None) -> np.ndarray:
        with _opened(path) as file:
            return self.decode(file.read(), path, size)

    def decode(self, data: bytes, name: str, size: Size | None = None) -> np.ndarray:
        """The pixels as 8-bit BGR. `size` is what the annotations state, if they do."""
        header = self._header(io.BytesIO(data), name, size)
        flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION | cv2.IMREAD_ANYDEPTH
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
        if pixels is None and data.startswith(b'GIF'):  # OpenCV reads GIF only from 4.11
            pixels = np.array(_identify(io.BytesIO(data), name).convert('RGB'))[..., ::-1]
        if pixels is None:
            raise InputError(f'{name} cannot be decoded. Replace it, or save it as JPEG or PNG.')
        if pixels.dtype != np.uint8:
            pixels = self._to_8_bits(pixels, name)
        if header.orientation in UPRIGHT:
            swap, rows, columns = UPRIGHT[header.orientation]
            pixels = (pixels.swapaxes(0, 1) if swap else pixels)[::rows, ::columns]
        if pixels.shape[1::-1] != header.size:
            raise InputError(f'{name} decodes to another size than it states. Save it as PNG.')
        return np.ascontiguousarray(pixels)

    def _header(self, file: IO[bytes], name: str, size: Size | None) -> Header:
        start = file.read(32)
        if not start:
            raise InputError(f'{name} is empty. Copy it again, or remove it from the data.')
        image = _identify(file, name)
        IMAGE_SIZE.check(name, image.width * image.height / 1e6)
        if _is_cut_short(file, image.format, start):
            raise InputError(f'{name} is cut short. Copy it again, or remove it from the data.')
        orientation = self._orientation(image, name, size)
        actual = image.size[::-1] if orientation >= 5 else image.size
        if size and size != actual:
            raise InputError(
                f'{name} is {actual[0]}x{actual[1]}, but the annotations say {size[0]}x{size[1]}. '
                'Use the image that was labelled, or export the labels again.'
            )
        bits = start[24] if image.format == 'PNG' else getattr(image, 'tag_v2', {}).get(BITS_TAG, 8)
        return Header(actual, orientation, bool(np.max(bits) > 8))

    def _orientation(self, image: Image.Image, name: str, size: Size | None) -> int:
        try:
            tag = image.getexif().get(ORIENTATION_TAG) if 'exif' in image.info else None
        except Exception:  # viewers ignore a broken EXIF block too
            tag = None
        if tag not in UPRIGHT or self.exif == 'ignore':
            return 1
        if self.exif == 'apply':
            return int(tag)
        if size and tag >= 5 and image.width != image.height:
            return 1 if size == image.size else int(tag)
        raise InputError(
            f'{name} has EXIF orientation {tag}, and its size does not show whether the labels '
            "are for the upright or the stored picture. Give the dataset exif='apply' or "
            "exif='ignore' (--exif on a command); `mmevit check --draw` shows which is right."
        )

    def _to_8_bits(self, pixels: np.ndarray, name: str) -> np.ndarray:
        if pixels.dtype != np.uint16:
            raise InputError(f'{name} holds {pixels.dtype} values. Save it with 8 or 16 bits.')
        used = int(pixels.max()).bit_length()
        if (used > self.bit_depth) if self.bit_depth else (used <= 14):
            raise InputError(
                f'{name} is a 16-bit image whose values use {used} bits, which would be misread. '
                'Give the dataset its depth, as in bit_depth=12 (--bit-depth on a command).'
            )
        return (pixels >> ((self.bit_depth or 16) - 8)).astype(np.uint8)


def _opened(path: str) -> IO[bytes]:
    try:
        return open(path, 'rb')
    except (OSError, ValueError) as error:
        raise InputError(
            f'Cannot open the image {path}: {getattr(error, "strerror", error)}. '
            'Check the image folder, or remove the record.'
        ) from None


def _identify(file: IO[bytes], name: str) -> Any:
    file.seek(0)
    with _PIL_LIMIT:  # IMAGE_SIZE replaces Pillow's limit, which is below real photographs
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(file)
        except Exception:  # damaged bytes fail with errors of several types
            raise InputError(
                f'{name} is damaged or not an image. Replace it or remove it.'
            ) from None
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _is_cut_short(file: IO[bytes], kind: str | None, start: bytes) -> bool:
    # Decoders fill in what a JPEG lacks, without an error.
    marker = {'JPEG': b'\xff\xd9', 'MPO': b'\xff\xd9', 'PNG': b'IEND\xaeB`\x82'}.get(kind or '')
    pixels_at, length = file.tell(), file.seek(0, os.SEEK_END)
    if kind == 'WEBP':
        return length < int.from_bytes(start[4:8], 'little') + 8
    if not marker:
        return False
    file.seek(-len(marker), os.SEEK_END)
    if file.read() == marker:
        return False
    file.seek(pixels_at)  # phones append data after the end, and thumbnails have ends of their own
    return marker not in file.read()
