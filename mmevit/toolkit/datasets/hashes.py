"""Know a labelled image by its content, whatever its name, place or encoding."""

import base64
import hashlib
import os
import struct
import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import imagehash
import numpy as np
from PIL import Image

from ...coco.annotations import Record, folded, size_of
from ...coco.images import ImageReader
from ...coco.labelled_images import Split
from ...utils.errors import InputError
from ...utils.threads import map_in_threads

SIDE = 8  # of the grid of shades: too coarse to show what an image is of
SHADE_UNIT = 32  # steps of a shade in one standard deviation
FLAT = 0.5  # gray levels: an image that varies less has no look to compare
HEADER = struct.Struct(f'<8s8s{SIDE * SIDE}sI')


class Fingerprint(NamedTuple):
    digest: bytes  # of the pixels
    perceptual_hash: bytes
    shades: bytes  # int8, with the brightness and the contrast taken out; all 0 if it is flat
    boxes: bytes  # five for each object: a hash of its class, and its corners in 255ths


def fingerprints_of(split: Split) -> list[Fingerprint]:
    """In the order of its images."""
    labels = split.labels
    boxes = [
        packed_boxes([(labels.class_of(a), a['bbox']) for a in objects], labels.images[key])
        for key, objects in labels.by_image().items()
    ]
    return fingerprints_at(split.paths(), boxes)


def fingerprints_at(paths: Sequence[str], boxes: Sequence[bytes]) -> list[Fingerprint]:
    threads = min(os.cpu_count() or 1, 8)
    looks = map_in_threads(_look_of_file, paths, 'Comparing images', threads)
    return [Fingerprint(*look, own) for look, own in zip(looks, boxes, strict=True)]


def packed_boxes(objects: Iterable[tuple[str, Sequence[float]]], image: Record) -> bytes:
    """Each object is its class and its x, y, width and height."""
    sides, rows = np.tile(size_of(image) or (1, 1), 2), []
    for name, (x, y, width, height) in objects:
        corners = (np.array([x, y, x + width, y + height]) / sides).clip(0, 1) * 255
        class_hash = zlib.crc32(folded(name).encode(errors='replace')) % 256
        rows.append(bytes([class_hash]) + corners.round().astype(np.uint8).tobytes())
    return b''.join(sorted(rows))


def _look_of_file(path: str) -> tuple[bytes, bytes, bytes]:
    try:
        status = os.stat(path)
        return _look(path, status.st_ino, status.st_ctime_ns, status.st_size)
    except (InputError, OSError):  # whatever needs its pixels names the fault
        return _digest(os.fsencode(path)), bytes(8), bytes(SIDE * SIDE)


@lru_cache(2**18)  # `fit` asks to split, to train and to score
def _look(path: str, *version: int) -> tuple[bytes, bytes, bytes]:
    pixels = ImageReader('apply').read_roughly(path, 16 * SIDE)
    digest = _digest(repr(pixels.shape).encode(), pixels.data)
    gray = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY).astype(np.float32)
    small = cv2.resize(gray, (4 * SIDE, 4 * SIDE), interpolation=cv2.INTER_AREA)
    cells = cv2.resize(small, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    if cells.std() < FLAT:
        return digest, bytes(8), bytes(SIDE * SIDE)
    shades = ((cells - cells.mean()) / cells.std() * SHADE_UNIT).round().clip(-127, 127)
    stretched = (small - small.min()) * 255 / (small.max() - small.min())
    bits = imagehash.phash(Image.fromarray(stretched.round().astype(np.uint8))).hash
    return digest, np.packbits(bits).tobytes(), shades.astype(np.int8).tobytes()


def _digest(*parts: bytes | memoryview) -> bytes:
    digest = hashlib.blake2b(digest_size=8)
    for part in parts:
        digest.update(part)
    return digest.digest()


def as_text(fingerprints: Iterable[Fingerprint]) -> str:
    """For a model's file to record what it trained on."""
    rows = [
        HEADER.pack(*each[:3], len(each.boxes)) + each.boxes for each in sorted({*fingerprints})
    ]
    return base64.b64encode(b''.join(rows)).decode()


def from_text(text: str | None) -> list[Fingerprint]:
    content, start, fingerprints = base64.b64decode(text or ''), 0, []
    while start < len(content):
        digest, perceptual_hash, shades, length = HEADER.unpack_from(content, start)
        start += HEADER.size + length
        boxes = content[start - length : start]
        fingerprints.append(Fingerprint(digest, perceptual_hash, shades, boxes))
    return fingerprints
