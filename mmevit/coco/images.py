"""Read an image as it was labelled, or refuse it with the cause and a remedy."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import IO, NamedTuple

import cv2
import numpy as np
from PIL import Image

from ..utils.errors import InputError, check_choice
from . import decoding
from .bit_depth import to_8_bits
from .limits import IMAGE_SIZE
from .options import BIT_DEPTHS, EXIF_CHOICES

Size = tuple[int, int]  # width, height
# Also those that Pillow may not read, so that they are refused and not silently skipped.
EXTENSIONS = (
    *('.avif', '.bmp', '.gif', '.heic', '.heif', '.j2k', '.jfif', '.jp2', '.jpe', '.jpeg', '.jpg'),
    *('.jpx', '.jxl', '.pbm', '.pgm', '.png', '.pnm', '.ppm', '.tga', '.tif', '.tiff', '.webp'),
)
WIDTH_TAG, HEIGHT_TAG, ORIENTATION_TAG = 256, 257, 274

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
OPPOSITE = {6: 8, 8: 6}  # every other orientation undoes itself


class Header(NamedTuple):
    size: Size  # as the image was labelled
    orientation: int  # its EXIF tag
    correction: int  # the orientation that leads from the decoded pixels to the labelled image


@dataclass(frozen=True)
class ImageReader:
    """Reads images as 8-bit arrays. A `size` is the one that the annotations state, if any.

    Args:
        exif: Whether the labels were drawn with the EXIF orientation applied ('apply') or not
            ('ignore'). 'auto' tells that from the stated size.
        bit_depth: How many bits of a 16-bit image hold data.
    """

    exif: str = 'auto'
    bit_depth: int | None = None

    def __post_init__(self) -> None:
        check_choice('exif', self.exif, EXIF_CHOICES)
        check_choice('bit_depth', self.bit_depth, BIT_DEPTHS)

    def read_header(self, path: str, size: Size | None = None) -> Header:
        """Check an image by the two ends of its file, without decoding it."""
        with _opened(path) as file:
            return self._header(file, path, size)

    def check(self, path: str, size: Size | None = None) -> Header:
        """Refuse whatever a strict `read` would refuse. A file is decoded only once for this."""
        header, status = self.read_header(path, size), os.stat(path)
        _check_pixels(path, self.bit_depth, status.st_ino, status.st_ctime_ns, status.st_size)
        return header

    def read(
        self, path: str, size: Size | None = None, strict: bool = False, gray: bool = False
    ) -> np.ndarray:
        """Return BGR or gray pixels. `strict` also refuses a JPEG that is damaged in the middle."""
        with _opened(path) as file:
            return self.decode(file.read(), path, size, strict, gray)

    def decode(
        self, data: bytes, name: str, size: Size | None, strict: bool, gray: bool
    ) -> np.ndarray:
        """As `read`, from the bytes of a file."""
        header = self._header(io.BytesIO(data), name, size)
        if strict:
            decoding.check_jpeg(data, name)
        with _within_memory(name):
            pixels = decoding.decode(data, name, self.bit_depth, gray)
            pixels = _oriented(pixels, header.correction)
        if pixels.shape[1::-1] != header.size:
            raise InputError(f'{name} decodes to another size than it states. Save it as PNG.')
        return pixels

    def read_reduced(self, path: str, side: int) -> tuple[np.ndarray, bool]:
        """Return the image with a shorter side of at most `side`, and whether it was shrunk."""
        with _opened(path) as file:
            scale = side / min(self._header(file, path, None).size)
            image = decoding.open_image(file, path)
            if scale < 1 and image.draft('RGB', (side, side)):  # a JPEG can skip detail
                pixels = self.from_pil(image, path)
            else:
                pixels = self.read(path)
        if scale >= 1:
            return pixels, False
        size = [int(n * side / min(pixels.shape[:2]) + 0.5) for n in pixels.shape[1::-1]]
        return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), True

    def read_roughly(self, path: str, side: int) -> np.ndarray:
        """Return BGR with the file's own bit depth. A JPEG is shrunk to no less than `side`."""
        with _opened(path) as file, _within_memory(path):
            data = file.read()
            image = decoding.open_image(io.BytesIO(data), path)
            IMAGE_SIZE.check(path, image.width * image.height / 1e6)
            if decoding.is_deep(image, data[:32]):
                return decoding.decode_with_opencv(data, path, cv2.IMREAD_COLOR)
            image.draft('RGB', (side, side))
            return self.from_pil(image, path)

    def from_pil(self, image: Image.Image, name: str = 'The image') -> np.ndarray:
        """Return the pixels that `read` gives for the same image's file."""
        if image.mode.startswith(('I', 'F')):
            gray = to_8_bits(np.asarray(image), self.bit_depth, name)
            pixels = cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR)
        else:
            pixels = decoding.flattened(image, name)
        return _oriented(pixels, 1 if self.exif == 'ignore' else _orientation_tag(image))

    def _header(self, file: IO[bytes], name: str, size: Size | None) -> Header:
        start = file.read(32)
        if not start:
            raise InputError(f'{name} is empty. Copy it again, or remove it from the data.')
        image = decoding.open_image(file, name)
        IMAGE_SIZE.check(name, image.width * image.height / 1e6)
        if decoding.is_cut_short(file, image.format, start):
            raise InputError(f'{name} is cut short. Copy it again, or remove it from the data.')
        is_tiff = image.format == 'TIFF'
        stored = (image.tag_v2[WIDTH_TAG], image.tag_v2[HEIGHT_TAG]) if is_tiff else image.size
        tag = _orientation_tag(image)
        is_upright = self._is_labelled_upright(tag, stored, name, size)
        actual = stored[::-1] if is_upright and tag >= 5 else stored
        if size and size != actual:
            raise InputError(
                f'{name} is {actual[0]}x{actual[1]}, but the annotations say {size[0]}x{size[1]}. '
                'Use the image that was labelled, or export the labels again.'
            )
        if is_tiff:  # its decoders have applied the orientation already
            return Header(actual, tag, 1 if is_upright else OPPOSITE.get(tag, tag))
        return Header(actual, tag, tag if is_upright else 1)

    def _is_labelled_upright(self, tag: int, stored: Size, name: str, size: Size | None) -> bool:
        if tag == 1 or self.exif != 'auto':
            return self.exif == 'apply'
        if size and tag >= 5 and stored[0] != stored[1]:
            return size != stored
        raise InputError(
            f'{name} has EXIF orientation {tag}, and its size does not show whether the labels '
            "are for the upright or the stored image. Give the dataset exif='apply' or "
            "exif='ignore' (--exif on a command); `mmevit check --draw` shows which is right."
        )


@lru_cache(2**18)  # `fit` checks its images before it splits, before it trains and before it scores
def _check_pixels(path: str, bit_depth: int | None, *version: int) -> None:
    with _opened(path) as file:
        is_intact = decoding.check_jpeg(file.read(), path)  # much faster than decoding
    if not is_intact:
        ImageReader('apply', bit_depth).read(path)


def _orientation_tag(image: Image.Image) -> int:
    if image.format == 'PNG' and 'exif' not in image.info:  # asking would decode the whole file
        return 1
    try:
        tag = image.getexif().get(ORIENTATION_TAG)
    except Exception:  # viewers ignore a broken EXIF block too
        return 1
    return int(tag) if tag in UPRIGHT else 1


def _oriented(pixels: np.ndarray, orientation: int) -> np.ndarray:
    swap, rows, columns = UPRIGHT.get(orientation, (False, 1, 1))
    return np.ascontiguousarray((pixels.swapaxes(0, 1) if swap else pixels)[::rows, ::columns])


@contextmanager
def _within_memory(name: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, cv2.error) as error:
        if isinstance(error, cv2.error) and error.code != cv2.Error.StsNoMem:
            raise
        raise InputError(f'{name} is too large for the free memory. Cut it into pieces.') from None


def refuse_pages(path: str) -> None:
    """Refuse a file that holds several images. A smaller second page is only a preview."""
    with _opened(path) as file:
        image = decoding.open_image(file, path)
        if image.format != 'MPO' and getattr(image, 'is_animated', False):
            first = image.size
            image.seek(1)
            if image.size == first:
                raise InputError(
                    f'{path} has {image.n_frames} pages or frames. Save each as a file of its own.'
                )


def _opened(path: str) -> IO[bytes]:
    try:
        return open(path, 'rb')
    except (OSError, ValueError) as error:
        raise InputError(
            f'Cannot open the image {path}: {getattr(error, "strerror", error)}. '
            'Check the image folder, or remove the record.'
        ) from None
