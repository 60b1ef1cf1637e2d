"""Group similar images, such as the frames of a video, by their perceptual hashes.

A group only stays on one side of a drawn split, so a mistake costs nothing and the rule is loose.
"""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from .duplicates import roboflow_upload
from .hashes import HASH_BYTES, TrainingImages, hash_images

MAX_DISTANCE = 10  # bits of 64. For consecutive files, which may be frames, twice as many.
ORDERINGS, WINDOW = 32, 8

Pairs = list[tuple[int, int]]


def group_similar(paths: Sequence[str], trained_on: TrainingImages) -> tuple[list[int], set[int]]:
    """Return each image's group, and the groups that resemble an image in `trained_on`.

    `paths` are in file order. Images are similar if their perceptual hashes are near, also after
    a flip, or if Roboflow names them as variants of one upload.
    """
    hashes = hash_images(paths)
    pairs = _sharing(each.digest for each in hashes) + _sharing(map(roboflow_upload, paths))

    hashed = [i for i, each in enumerate(hashes) if each.perceptual]
    own, recorded = [hashes[i].perceptual for i in hashed], sorted(trained_on.perceptual_hashes)
    bits = _bits([*own, *(hashes[i].mirrored for i in hashed), *recorded])
    count = len(paths) + len(recorded)  # the recorded hashes follow the images in the graph
    nodes = np.array([*hashed, *hashed, *range(len(paths), count)], int)
    steps = (bits[: len(own)][1:] != bits[: len(own)][:-1]).sum(1)
    consecutive = [(hashed[i], hashed[i + 1]) for i in np.flatnonzero(steps <= 2 * MAX_DISTANCE)]

    edges = np.concatenate([np.reshape(pairs + consecutive, (-1, 2)), nodes[_near_pairs(bits)]])
    graph = coo_array((np.ones(len(edges), bool), tuple(edges.T.astype(int))), (count, count))
    groups = connected_components(graph, directed=False)[1].tolist()
    return groups[: len(paths)], set(groups[len(paths) :])


def _sharing(keys: Iterable[Hashable]) -> Pairs:
    first: dict[Hashable, int] = {}
    return [(first.setdefault(key, i), i) for i, key in enumerate(keys) if key is not None]


def _bits(hashes: Sequence[bytes]) -> np.ndarray:
    return np.unpackbits(np.frombuffer(b''.join(hashes), np.uint8).reshape(-1, HASH_BYTES), axis=1)


def _near_pairs(bits: np.ndarray) -> np.ndarray:
    """Rows within MAX_DISTANCE of each other, as (N, 2), without comparing all pairs.

    Near hashes tend to be neighbors once they are sorted. Each ordering shuffles the bits anew.
    """
    random, pairs = np.random.default_rng(0), [np.zeros((0, 2), int)]
    ones = np.array([byte.bit_count() for byte in range(256)], np.uint8)
    for _ in range(ORDERINGS):
        packed = np.ascontiguousarray(np.packbits(bits[:, random.permutation(64)], axis=1))
        order = packed.view('>u8').ravel().argsort(kind='stable')
        packed, is_linked = packed[order], np.zeros(len(order), bool)
        for step in range(1, WINDOW + 1):  # one link for each row is enough to join a group
            is_near = ones[packed[step:] ^ packed[:-step]].sum(1) <= MAX_DISTANCE
            rows = np.flatnonzero(is_near & ~is_linked[:-step])
            is_linked[rows] = True
            pairs.append(np.stack([order[rows], order[rows + step]], axis=1))
    return np.concatenate(pairs)
