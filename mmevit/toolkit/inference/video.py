"""Read and write video a frame at a time, with PyAV."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace

from ...coco.limits import IMAGE_SIZE
from ...utils.errors import InputError
from ..datasets.files import FileIndex, with_suffix

VIDEO_EXTENSIONS = ('.avi', '.m4v', '.mkv', '.mov', '.mp4', '.mpeg', '.mpg', '.webm', '.wmv')
TICK = Fraction(1, 90_000)  # seconds, in a written file
BT709 = 1  # FFmpeg's code, as a matrix, as primaries and as a curve


def is_video(path: str) -> bool:
    return Path(path).suffix.lower() in VIDEO_EXTENSIONS and Path(path).is_file()


def videos_in(path: str) -> list[str]:
    """List the videos in a folder and its subfolders."""
    files = FileIndex().below(os.path.abspath(path)) if os.path.isdir(path) else []
    return with_suffix(files, *VIDEO_EXTENSIONS)


class VideoReader:
    """Iterates over a video's frames as upright RGB arrays.

    Attributes:
        time: When the latest frame is shown, in seconds from the first.
        stated_frames: The frame count in the header, or 0. It includes frames that are not shown.
    """

    def __init__(self, path: str) -> None:
        self.path, self.time = path, 0.0
        try:
            # An absolute path is never taken for a URL, and a playlist reaches no network.
            options = {'protocol_whitelist': 'file'}
            self.file = av.open(os.path.abspath(path), options=options, metadata_errors='replace')
            self.stream = self.file.streams.video[0]
        except (av.FFmpegError, IndexError):
            raise InputError(f'{path} is damaged or not a video. Save it again as MP4.') from None
        IMAGE_SIZE.check(path, self.stream.width * self.stream.height / 1e6)
        self.fps = float(self.stream.average_rate or self.stream.guessed_rate or 25)
        self.stated_frames = self.stream.frames
        self._aspect, self._is_rotated = self.stream.sample_aspect_ratio or Fraction(1), False

    def pixel_aspect(self) -> Fraction:
        """Return the pixel aspect ratio of the latest frame."""
        return 1 / self._aspect if self._is_rotated else self._aspect

    def __iter__(self) -> Iterator[np.ndarray]:
        count, start = 0, None
        try:
            for frame in self._frames():
                shown = count / self.fps if frame.time is None else frame.time
                start = shown if start is None else start
                self.time, count = shown - start, count + 1
                yield np.ascontiguousarray(self._as_shown(frame))
        except (av.FFmpegError, EOFError):
            raise self._truncated(count) from None
        if not count or self.time + (start or 0) + 1 < 0.9 * self._tagged_end():
            raise self._truncated(count)

    def _as_shown(self, frame: Any) -> np.ndarray:
        """Rotate or flip a frame by its display matrix: (x, y) to (ax + cy, bx + dy)."""
        rgb, matrix = frame.to_ndarray(format='rgb24'), frame.side_data.get('DISPLAYMATRIX')
        if matrix is None:
            return rgb
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        self._is_rotated = abs(b) > abs(a)
        if self._is_rotated:
            rgb, a, d = rgb.swapaxes(0, 1), c, b
        return rgb[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]

    def _frames(self) -> Iterator[Any]:
        for packet in self.file.demux(self.stream):
            if packet.is_corrupt:  # the file ends inside it
                raise EOFError
            yield from packet.decode()

    def _tagged_end(self) -> float:
        """Return the tagged duration, which is the only sign that Matroska is truncated."""
        hours, minutes, seconds = self.stream.metadata.get('DURATION', '0:0:0').split(':')
        return 3600 * float(hours) + 60 * float(minutes) + float(seconds)

    def _truncated(self, count: int) -> InputError:
        of = f' of its {self.stated_frames}' if self.stated_frames else ''
        return InputError(f'{self.path} ends after {count}{of} frames. Copy it again.')

    def close(self) -> None:
        self.file.close()


class VideoWriter:
    """An H.264 MP4 file, which takes its size from the first frame."""

    def __init__(
        self, path: Path, fps: float, pixel_aspect: Callable[[], Fraction] = lambda: Fraction(1)
    ) -> None:
        self.path, self.fps, self.pixel_aspect = path, fps, pixel_aspect
        self.file = av.open(os.path.abspath(path), 'w', format='mp4')
        rate = Fraction(fps).limit_denominator(1001)
        self.stream = self.file.add_stream('h264', rate, {'preset': 'veryfast', 'crf': '20'})
        codec = self.stream.codec_context
        codec.time_base, codec.color_range = TICK, ColorRange.MPEG
        codec.colorspace = codec.color_primaries = codec.color_trc = BT709
        self.frames, self.tick = 0, -1

    def write(self, rgb: np.ndarray, time: float | None = None) -> None:
        """`time` is in seconds. By default the frames are evenly spaced."""
        height, width = rgb.shape[:2]
        even = np.pad(rgb, [(0, height % 2), (0, width % 2), (0, 0)], 'edge')  # as H.264 needs
        if not self.frames:
            self.stream.height, self.stream.width = even.shape[:2]
            self.stream.codec_context.sample_aspect_ratio = self.pixel_aspect()
        frame = av.VideoFrame.from_ndarray(even, format='rgb24').reformat(
            format='yuv420p', dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG
        )
        seconds = self.frames / self.fps if time is None else time
        self.frames, self.tick = self.frames + 1, max(round(seconds / TICK), self.tick + 1)
        frame.pts, frame.time_base = self.tick, TICK
        with self._explaining_errors():
            self.file.mux(self.stream.encode(frame))

    def close(self) -> None:
        with self._explaining_errors(), self.file:
            if self.frames:
                self.file.mux(self.stream.encode())

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            raise InputError(
                f'Cannot write {self.path}: {error.strerror}. '
                'Free some space, or choose another folder.'
            ) from None
