"""Group images that are copies: saved twice, re-encoded, or neighboring frames of a video."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from pathlib import PurePath

import numpy as np
from scipy.fft import dctn
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ...coco.labelled_images import Split
from ...coco.values import Id
from .hashes import SHADE_UNIT, SIDE, Fingerprint, fingerprints_of

HASH_DISTANCE = 12  # bits of 64
SHADE_DISTANCE = 0.15  # root mean square, in standard deviations
CLOSE_DISTANCE = 0.035  # the same, for what re-encoding or a sensor's noise changes
NEIGHBOURS = 8  # under a fixed camera all images look alike, so only the nearest are compared
SAME_PLACE, VERY_SAME_PLACE = 0.5, 0.95  # IoU
ONE_SCENE, ONE_SCENE_FROM = 0.9, 10  # a share of the images, and a number of them
Pairs = list[tuple[int, int]]


def groups_of(
    fingerprints: Sequence[Fingerprint], names: Sequence[str] = (), known: int = 0
) -> list[int]:
    """A number for each image, which its copies share.

    Under a fixed camera, a pawn in a bishop's place changes less than re-encoding does. So the
    more scenes look alike, the more it takes to be a copy.

    Args:
        names: The file names of the first images, for Roboflow's variants.
        known: How many at the end are a model's record, and not of the dataset.
    """
    count = len(fingerprints)
    equal = _sharing([each.digest for each in fingerprints]) + _sharing(map(_original_of, names))
    alike = _looking_alike(fingerprints)
    agreeing = {(a, b) for a, b in alike if _agree(fingerprints[a].boxes, fingerprints[b].boxes)}
    scenes = _joined(count, [*equal, *agreeing])
    scenes_near: dict[int, set[int]] = defaultdict(set)
    for a, b in alike:
        scenes_near[scenes[a]] |= {scenes[a], scenes[b]}
        scenes_near[scenes[b]] |= {scenes[a], scenes[b]}

    def are_copies(a: int, b: int) -> bool:
        is_close, do_agree = alike[a, b] <= CLOSE_DISTANCE, (a, b) in agreeing
        near = max(len(scenes_near[scenes[a]]), len(scenes_near[scenes[b]]))
        if near <= 2:  # nothing else looks like them
            return do_agree or is_close
        if near <= 3:  # as a stretch of video has one scene before it, and one after
            return do_agree
        return is_close and _agree(fingerprints[a].boxes, fingerprints[b].boxes, VERY_SAME_PLACE)

    groups = _joined(count, equal + [pair for pair in alike if are_copies(*pair)])
    exact = _joined(count, equal)
    own = count - known
    if _is_one_scene(groups[:own], exact[:own]):
        return exact  # likeness then tells nothing
    return groups


def trained_images(split: Split, trained_on: Sequence[Fingerprint]) -> set[Id]:
    """Those of which a model has learnt a copy."""
    if not trained_on:
        return set()
    names = [image['file_name'] for image in split.labels.images.values()]
    groups = groups_of([*fingerprints_of(split), *trained_on], names, known=len(trained_on))
    trained = set(groups[len(names) :])
    return {
        key for key, group in zip(split.labels.images, groups, strict=False) if group in trained
    }


def _is_one_scene(groups: list[int], exact: list[int]) -> bool:
    """Whether nearly all images form one group, as parts in a jig do."""
    sizes = Counter(dict(zip(exact, groups, strict=True)).values())
    return max(sizes.values(), default=0) >= max(ONE_SCENE * sizes.total(), ONE_SCENE_FROM)


def _original_of(name: str) -> str | None:
    """Roboflow names its flipped, turned and cropped variants NAME.rf.HASH."""
    original, is_variant, _ = PurePath(name).name.partition('.rf.')
    return original if is_variant else None


def _sharing(keys: Iterable[Hashable]) -> Pairs:
    first: dict[Hashable, int] = {}
    return [(first.setdefault(key, i), i) for i, key in enumerate(keys) if key is not None]


def _looking_alike(fingerprints: Sequence[Fingerprint]) -> dict[tuple[int, int], float]:
    """With the distance of their shades."""
    distinct = {each: i for i, each in enumerate(fingerprints) if any(each.shades)}
    if len(distinct) < 2:
        return {}
    shades = np.array([np.frombuffer(each.shades, np.int8) for each in distinct], np.float32)
    shades /= SHADE_UNIT * SIDE  # a distance is then a root mean square
    hashes = np.array([np.frombuffer(each.perceptual_hash, np.uint8) for each in distinct])
    # A tree is quick in few dimensions, and the lowest frequencies hold most of a distance.
    points = dctn(shades.reshape(-1, SIDE, SIDE), axes=(1, 2), norm='ortho')[:, :3, :3]
    points = points.reshape(len(points), -1)
    _, nearest = KDTree(points).query(
        points, NEIGHBOURS + 1, eps=1, distance_upper_bound=2 * SHADE_DISTANCE
    )
    a, b = np.indices(nearest.shape)[0].ravel(), nearest.ravel()
    is_pair = (b < len(points)) & (a != b)
    a, b = a[is_pair], b[is_pair]
    distances = np.linalg.norm(shades[a] - shades[b], axis=1)
    is_alike = distances <= SHADE_DISTANCE
    is_alike &= np.unpackbits(hashes[a] ^ hashes[b], axis=1).sum(1) <= HASH_DISTANCE
    places = np.array(list(distinct.values()))
    pairs = zip(places[a[is_alike]].tolist(), places[b[is_alike]].tolist(), strict=True)
    return dict(zip(pairs, distances[is_alike].tolist(), strict=True))


def _agree(first: bytes, second: bytes, iou: float = SAME_PLACE) -> bool:
    """Whether they have the same classes, with each object in about the same place."""
    if first == second or first[::5] != second[::5]:
        return first == second
    a, b = (np.frombuffer(x, np.uint8).reshape(-1, 5).astype(int) for x in (first, second))
    a, b = a[:, None], b[None]
    # One step wider, as the corners are rounded.
    sides = np.minimum(a[..., 3:], b[..., 3:]) - np.maximum(a[..., 1:3], b[..., 1:3]) + 1
    shared = sides.clip(min=0).prod(-1)
    union = sum((x[..., 3:] - x[..., 1:3] + 1).prod(-1) for x in (a, b)) - shared
    matches = (shared >= iou * union) & (a[..., 0] == b[..., 0])
    return bool(matches.any(0).all() and matches.any(1).all())


def _joined(count: int, pairs: Pairs) -> list[int]:
    rows, columns = np.array(pairs, int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(rows), bool), (rows, columns)), (count, count))
    return connected_components(graph, directed=False)[1].tolist()
