"""Hash an image's content, and record the hashes of a model's training images."""

import base64
import hashlib
import os
import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import imagehash
import numpy as np
from PIL import Image

from ...coco.images import ImageReader
from ...utils.errors import InputError
from ...utils.threads import map_in_threads

HASH_BYTES = 8
THUMBNAIL = 16  # pixels on a side
FLAT = 0.5  # gray levels: an image that varies less has no perceptual hash
UPRIGHT = ImageReader('apply')


class ImageHashes(NamedTuple):
    """What is kept in memory of one image. A flat or unreadable image has only its digests."""

    digest: bytes  # of the decoded pixels
    draft_digest: bytes  # of a JPEG decoded at a reduced size, which mmevit 0.2 recorded
    perceptual: bytes = b''
    mirrored: bytes = b''  # the perceptual hash of its horizontal flip
    thumbnail: bytes = b''  # gray levels, as float16


def hash_images(paths: Sequence[str]) -> list[ImageHashes]:
    return map_in_threads(_hash_file, paths, 'Hashing images', min(os.cpu_count() or 1, 8))


def _hash_file(path: str) -> ImageHashes:
    try:
        status = os.stat(path)
        return _hash_version(path, status.st_ino, status.st_ctime_ns, status.st_size)
    except (InputError, OSError):  # whatever needs its pixels reports the fault
        digest = hashlib.blake2b(os.fsencode(path), digest_size=HASH_BYTES).digest()
        return ImageHashes(digest, digest)


@lru_cache(2**18)  # `fit` needs the hashes to split, to train and to score
def _hash_version(path: str, *version: int) -> ImageHashes:
    draft = UPRIGHT.read_roughly(path, 128)
    with open(path, 'rb') as file:
        is_jpeg = file.read(2) == b'\xff\xd8'
    digests = _digest(UPRIGHT.read(path) if is_jpeg else draft), _digest(draft)

    gray = cv2.cvtColor(draft, cv2.COLOR_BGR2GRAY).astype(np.float32)
    small = cv2.resize(gray, (32, 32), interpolation=cv2.INTER_AREA)
    if small.std() < FLAT:
        return ImageHashes(*digests)
    stretched = (small - small.min()) * 255 / (small.max() - small.min())
    levels = small if draft.dtype == np.uint8 else stretched
    thumbnail = cv2.resize(levels, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA)
    perceptual, mirrored = _perceptual_hash(stretched), _perceptual_hash(stretched[:, ::-1])
    return ImageHashes(*digests, perceptual, mirrored, thumbnail.astype(np.float16).tobytes())


def _digest(pixels: np.ndarray) -> bytes:
    digest = hashlib.blake2b(repr(pixels.shape).encode(), digest_size=HASH_BYTES)
    digest.update(pixels.data)
    return digest.digest()


def _perceptual_hash(gray: np.ndarray) -> bytes:
    bits = imagehash.phash(Image.fromarray(gray.round().astype(np.uint8))).hash
    return np.packbits(bits).tobytes()


@dataclass(frozen=True)
class TrainingImages:
    """All that a model's file says of the images that it was trained on.

    Attributes:
        digests: One for each image. They identify the very same pixels.
        perceptual_hashes: They also match an image that was exported again.
    """

    digests: frozenset[bytes] = frozenset()
    perceptual_hashes: frozenset[bytes] = frozenset()

    @classmethod
    def of(cls, paths: Sequence[str]) -> 'TrainingImages':
        hashes = hash_images(paths)
        perceptual = frozenset(each.perceptual for each in hashes if each.perceptual)
        return cls(frozenset(each.digest for each in hashes), perceptual)

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any]) -> 'TrainingImages':
        """Read them from a checkpoint's `meta['mmevit']`, or from an ONNX file's metadata."""
        if 'training_images' not in metadata:
            return _from_release_0_2(metadata.get('trained_on') or '')
        return cls(**{key: _decode(text) for key, text in metadata['training_images'].items()})

    def metadata(self) -> dict[str, Any]:
        """The entry that `from_metadata` reads."""
        return {'training_images': {key: _encode(hashes) for key, hashes in vars(self).items()}}

    def __len__(self) -> int:
        return len(self.digests)

    def __contains__(self, image: ImageHashes) -> bool:
        return image.digest in self.digests or image.draft_digest in self.digests

    def __or__(self, other: 'TrainingImages') -> 'TrainingImages':
        perceptual = self.perceptual_hashes | other.perceptual_hashes
        return TrainingImages(self.digests | other.digests, perceptual)


NO_IMAGES = TrainingImages()


def _encode(hashes: Iterable[bytes]) -> str:
    return base64.b64encode(b''.join(sorted(hashes))).decode()


def _decode(text: str) -> frozenset[bytes]:
    content = base64.b64decode(text)
    return frozenset(content[i : i + HASH_BYTES] for i in range(0, len(content), HASH_BYTES))


def _from_release_0_2(text: str) -> TrainingImages:
    """Keep the two hashes of each image, and drop its thumbnail and its boxes."""
    header = struct.Struct('<8s8s64xI')
    content, start, digests, perceptual = base64.b64decode(text), 0, set(), set()
    while start < len(content):
        digest, perceptual_hash, box_bytes = header.unpack_from(content, start)
        digests.add(digest)
        perceptual.add(perceptual_hash)
        start += header.size + box_bytes
    return TrainingImages(frozenset(digests), frozenset(perceptual - {bytes(HASH_BYTES)}))
