"""Convert files, PIL images and arrays to the pixel format that a model was trained on."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import cv2
import mmcv
import numpy as np
from PIL import Image

from ...coco.images import ImageReader, Size, refuse_pages
from ...utils.console import warn
from ...utils.errors import InputError, first_few
from ...utils.files import FilePath
from ..datasets.image_inputs import find_images
from .video import VideoReader, is_video, videos_in

ImageSource = FilePath | Image.Image | np.ndarray
# For arrays: the conversion from the channels given to the channels wanted, in OpenCV's order.
CONVERSIONS = {
    (1, 3): cv2.COLOR_GRAY2BGR,
    (1, 4): cv2.COLOR_GRAY2BGRA,
    (3, 1): cv2.COLOR_RGB2GRAY,
    (3, 3): cv2.COLOR_RGB2BGR,
    (3, 4): cv2.COLOR_RGB2BGRA,
    (4, 4): cv2.COLOR_RGBA2BGRA,
}


def images_in(source: FilePath | Iterable[ImageSource]) -> Iterator[ImageSource]:
    """Iterate over the files of a folder, the frames of a video, or the items of an iterable."""
    if isinstance(source, Image.Image) or (isinstance(source, np.ndarray) and source.ndim < 4):
        return iter([source])
    if not isinstance(source, str | os.PathLike):
        return iter(source)
    path = os.fspath(source)
    if is_video(path):
        return _frames(VideoReader(path))
    if videos := videos_in(path):
        warn(f'{path} also holds videos ({first_few(videos)}). Give each one by itself.')
    return iter(find_images([path]))


def _frames(video: VideoReader) -> Iterator[np.ndarray]:
    with closing(video):
        yield from video


def pixels_of(
    image: ImageSource, channels: int, reader: ImageReader, size: Size | None = None
) -> np.ndarray:
    """Return a grayscale, BGR or BGRA array, for a model with 1, 3 or 4 channels."""
    if isinstance(image, str | os.PathLike):
        return _read(os.fspath(image), channels, reader, size)
    if isinstance(image, Image.Image):
        if channels == 4:
            return _converted(np.asarray(image.convert('RGBA')), channels)
        return _converted(reader.from_pil(image)[..., ::-1], channels)
    if not isinstance(image, np.ndarray):
        raise InputError(
            f'An image is a path, a PIL image or an RGB array, not a {type(image).__name__}.'
        )
    if channels != 4 and image.dtype == np.uint8 and image.shape[2:] == (4,) and image.size:
        return pixels_of(Image.fromarray(image), channels, reader)
    return _converted(image, channels)


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype != np.uint8:
        pixels = cv2.convertScaleAbs(pixels, alpha=255 / max(float(pixels.max()), 1))
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB if pixels.ndim == 2 else cv2.COLOR_BGR2RGB)


def _read(path: str, channels: int, reader: ImageReader, size: Size | None) -> np.ndarray:
    if not size:  # labels are for the first page
        refuse_pages(path)
    if channels in (1, 3):
        return reader.read(path, size, strict=True, gray=channels == 1)
    reader.check(path)
    pixels = mmcv.imfrombytes(Path(path).read_bytes(), 'unchanged')  # as such a model trains
    if pixels is None or np.atleast_3d(pixels).shape[2] != channels:
        raise InputError(f'{path} lacks the {channels} channel(s) that the model was trained on.')
    return pixels


def _converted(array: np.ndarray, channels: int) -> np.ndarray:
    given = np.atleast_3d(array).shape[2] if array.ndim in (2, 3) and array.size else 0
    if array.dtype == np.uint8 and given == channels == 1:
        return array.reshape(array.shape[:2]).copy()
    if array.dtype != np.uint8 or (given, channels) not in CONVERSIONS:
        raise InputError(
            f'An array must be RGB, of shape (height, width, 3) and type uint8, but this one is '
            f'{array.shape} of {array.dtype}. Convert it, or give a PIL image or a path.'
        )
    return cv2.cvtColor(np.ascontiguousarray(array), CONVERSIONS[given, channels])
