"""Find duplicates: files that hold the same image, perhaps re-encoded, resized or flipped.

A duplicate is left out of training or of a score, so a mistake costs data. Thumbnails and file
names therefore only suggest pairs, and the two images' pixels decide.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePath

import numpy as np
from scipy.spatial import KDTree

from ...utils.console import progress
from .comparing import is_augmented_variant, is_same_image
from .hashes import THUMBNAIL, ImageHashes, TrainingImages, hash_images

FLIPS = ((), (1,), (0,), (0, 1))  # the axes to reverse
DIMENSIONS = 10  # of the search tree, which is slow in many more
NEIGHBORS = 32
THUMBNAIL_TOLERANCE = 12  # gray levels
MISMATCHES = 2  # after which an image's search ends. Under a fixed camera, all images are near.
NAMESAKES = 2  # the originals with an image's Roboflow name that it is compared with


def find_duplicates(paths: Sequence[str], originals: Sequence[str]) -> set[str]:
    """Return those of `paths` that hold the same image as one of `originals`."""
    if not paths or not originals:
        return set()
    hashes = dict(zip([*paths, *originals], hash_images([*paths, *originals]), strict=True))
    # One file stands for all that have its digest.
    candidates = {hashes[path].digest: path for path in paths}
    references = {hashes[path].digest: path for path in originals}
    found = candidates.keys() & references.keys()

    if len(found) == len(candidates):
        return set(paths)

    # The search starts from the smaller side, as it reads a few images for each of those.
    is_reversed = len(candidates) < len(references)
    sides = (candidates, references) if is_reversed else (references, candidates)
    queries, others = (list(side.values()) for side in sides)
    neighbors = NEIGHBORS
    while pairs := list(_same_images(queries, others, hashes, neighbors)):
        found |= {hashes[pair[0] if is_reversed else pair[1]].digest for pair in pairs}
        if is_reversed:
            break
        # An original may have more duplicates than the search has looked at.
        queries = list(dict.fromkeys(original for original, _ in pairs))
        others = [path for path in others if hashes[path].digest not in found]
        neighbors *= 2

    by_upload = defaultdict(list)
    for path in originals:
        by_upload[roboflow_upload(path)].append(path)
    for path in paths:
        if (name := roboflow_upload(path)) and hashes[path].digest not in found:
            namesakes = by_upload[name][:NAMESAKES]  # more share only a name such as image.jpg
            if any(is_augmented_variant(path, original) for original in namesakes):
                found.add(hashes[path].digest)
    return {path for path in paths if hashes[path].digest in found}


def find_trained_on(
    paths: Sequence[str], trained_on: TrainingImages, others: Sequence[str] = ()
) -> set[str]:
    """Return those of `paths` that a model was trained on, and their duplicates.

    `others` are the rest of the dataset, where the original of such a duplicate may be.
    """
    if not trained_on:
        return set()
    every = list(dict.fromkeys([*paths, *others]))
    hashes = zip(every, hash_images(every), strict=True)
    trained = dict.fromkeys(path for path, each in hashes if each in trained_on)
    rest = [path for path in paths if path not in trained]
    return (trained.keys() & paths) | find_duplicates(rest, list(trained))


def roboflow_upload(path: str) -> str | None:
    """The NAME in NAME.rf.HASH, which Roboflow gives to every variant of an uploaded image."""
    name, is_variant, _ = PurePath(path).name.partition('.rf.')
    return name if is_variant else None


def _same_images(
    queries: list[str], others: list[str], hashes: dict[str, ImageHashes], neighbors: int
) -> Iterator[tuple[str, str]]:
    """Compare each query with the others that have the nearest thumbnails."""
    queries, others = ([p for p in side if hashes[p].thumbnail] for side in (queries, others))
    if not queries or not others:
        return
    thumbnails = np.stack([_thumbnail(hashes[path]).ravel() for path in others])
    # The principal components are the directions in which these very images differ.
    centered = thumbnails - thumbnails.mean(0)
    components = np.linalg.eigh(centered.T @ centered)[1][:, -DIMENSIONS:]
    tree, ranks = KDTree(thumbnails @ components), np.arange(min(neighbors, len(others))) + 1

    for query in progress(queries, 'Finding duplicates'):
        views = np.stack([np.flip(_thumbnail(hashes[query]), axes).ravel() for axes in FLIPS])
        nearest = tree.query(views @ components, ranks, eps=1)[1]
        differences = thumbnails[nearest] - views[:, None]
        flips, places = np.nonzero(np.abs(differences).max(2) <= THUMBNAIL_TOLERANCE)
        mismatches = 0
        for i in differences[flips, places].var(1).argsort():
            other = others[nearest[flips[i], places[i]]]
            if hashes[other].digest == hashes[query].digest:
                continue
            if is_same_image(query, other, FLIPS[flips[i]]):
                yield query, other
            elif (mismatches := mismatches + 1) == MISMATCHES:
                break


def _thumbnail(hashes: ImageHashes) -> np.ndarray:
    levels = np.frombuffer(hashes.thumbnail, np.float16)
    return levels.reshape(THUMBNAIL, THUMBNAIL).astype(np.float32)
