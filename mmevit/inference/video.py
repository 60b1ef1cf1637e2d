"""Read and write video a frame at a time."""

import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from ..data.limits import IMAGE_SIZE
from ..utils.errors import InputError

VIDEO_EXTENSIONS = ('.avi', '.m4v', '.mkv', '.mov', '.mp4', '.mpeg', '.mpg', '.webm', '.wmv')


def is_video(path: str) -> bool:
    return Path(path).suffix.lower() in VIDEO_EXTENSIONS and Path(path).is_file()


class VideoReader:
    def __init__(self, path: str) -> None:
        self.path = path
        self.capture = cv2.VideoCapture(str(Path(path).absolute()))
        if not self.capture.isOpened():
            raise InputError(f'{path} is damaged or not a video that OpenCV reads. Save it as MP4.')
        sides = map(self.capture.get, (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
        IMAGE_SIZE.check(path, math.prod(sides) / 1e6)
        self.fps = self.capture.get(cv2.CAP_PROP_FPS) or 25.0
        self.stated_frames = max(int(self.capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)

    def __iter__(self) -> Iterator[np.ndarray]:
        """The frames, as RGB."""
        count = 0
        while (bgr := self.capture.read()[1]) is not None:
            count += 1
            yield cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
        if count < max(0.9 * self.stated_frames, 1):  # some containers only estimate it
            raise InputError(
                f'{self.path} ends after {count} of its {self.stated_frames} frames. Copy it again.'
            )

    def close(self) -> None:
        self.capture.release()


class VideoWriter:
    """An MP4 file, which takes its size from the first frame."""

    def __init__(self, path: Path, fps: float) -> None:
        self.path, self.fps = path, fps
        self.writer = cv2.VideoWriter()

    def write(self, rgb: np.ndarray) -> None:
        codec, size = cv2.VideoWriter.fourcc(*'mp4v'), rgb.shape[1::-1]
        if not (self.writer.isOpened() or self.writer.open(str(self.path), codec, self.fps, size)):
            raise InputError(f'Cannot write {self.path}. Choose another folder.')
        self.writer.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))

    def close(self) -> None:
        self.writer.release()
