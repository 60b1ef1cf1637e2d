"""Compare two images pixel by pixel, to tell one image saved twice from two similar ones."""

from collections.abc import Iterator

import cv2
import numpy as np

from .hashes import UPRIGHT

LONGEST_SIDE = 2048  # of the comparison
# Saving an image again may change a pixel by NOISE gray levels, and by more along an edge.
NOISE, EDGE_TOLERANCE = 8, 0.5
HALF_A_PIXEL = 0.5


def is_same_image(first: str, second: str, flip: tuple[int, ...] = ()) -> bool:
    """Whether the two differ, in any place, by no more than re-encoding and resizing explain.

    `flip` holds the axes of the first image to reverse.
    """
    a, b = _at_one_size(np.flip(_read(first), flip), _read(second))
    return _agree(a, b) and not _has_moved(_gray(a), _gray(b))


def is_augmented_variant(first: str, second: str) -> bool:
    """As `is_same_image`, but the color, the brightness, the angle and the crop may differ too."""
    a, b = _gray(_read(first)), _gray(_read(second))
    for warped, target, overlap in _alignments(a, b):
        if overlap.mean() < 0.25 or min(warped[overlap].std(), target[overlap].std()) < 1:
            continue
        # Give it the other's brightness, level by level, which also undoes clipping.
        levels = np.linspace(0, 1, 33)
        curve = [np.quantile(image[overlap], levels) for image in (warped, target)]
        matched = np.where(overlap, np.interp(warped, *curve), target).astype(np.float32)
        if np.corrcoef(warped[overlap], target[overlap])[0, 1] > 0.9 and _agree(matched, target):
            return True
    return False


def _read(path: str) -> np.ndarray:
    """BGR from 0 to 255, as float32. A 16-bit image is stretched to that range."""
    pixels = UPRIGHT.read_roughly(path, LONGEST_SIDE)
    if (scale := LONGEST_SIDE / max(pixels.shape)) < 1:
        size = [max(round(side * scale), 1) for side in pixels.shape[1::-1]]
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    if pixels.dtype == np.uint8:
        return pixels.astype(np.float32)
    return (pixels - pixels.min()).astype(np.float32) * (255 / max(float(np.ptp(pixels)), 1e-6))


def _gray(bgr: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)


def _at_one_size(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    size = np.minimum(a.shape[1::-1], b.shape[1::-1]).tolist()
    a, b = (cv2.resize(image, size, interpolation=cv2.INTER_AREA) for image in (a, b))
    return a, b


def _agree(a: np.ndarray, b: np.ndarray) -> bool:
    difference = np.abs(cv2.GaussianBlur(a - b, (0, 0), 1))
    contrast = np.minimum(_local_range(a), _local_range(b))
    return bool((difference <= NOISE + EDGE_TOLERANCE * contrast).all())


def _local_range(image: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))


def _has_moved(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether the difference is a shift, as between two frames of a slow pan (Lucas-Kanade)."""
    a, b = (cv2.GaussianBlur(image, (0, 0), 1) for image in (a, b))
    slopes = [cv2.Sobel((a + b) / 2, -1, dx, 1 - dx, scale=1 / 8).ravel() for dx in (0, 1)]
    gradients = np.stack(slopes)
    shift = np.linalg.lstsq(gradients @ gradients.T, gradients @ (a - b).ravel(), rcond=1e-3)[0]
    return bool(np.abs(shift).max() > HALF_A_PIXEL)


def _alignments(
    a: np.ndarray, b: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Ways to lay `a` over `b`: the two images, and where they overlap."""
    for view in (a, a[:, ::-1]):
        for quarter_turns in range(4):
            warped, target = _at_one_size(np.rot90(view, quarter_turns), b)
            yield warped, target, np.ones(target.shape, bool)
    for view in (a, a[:, ::-1]):
        if (matrix := _affine_between(view, b)) is not None:
            # Blurred alike, as a warp blurs. Rotating fills the corners with black.
            warped = cv2.warpAffine(view, matrix, b.shape[::-1])
            overlap = cv2.erode(((warped > 0) & (b > 0)).astype(np.uint8), np.ones((7, 7)))
            yield cv2.blur(warped, (3, 3)), cv2.blur(b, (3, 3)), overlap.astype(bool)


def _affine_between(a: np.ndarray, b: np.ndarray) -> np.ndarray | None:
    sift = cv2.SIFT.create(500)
    (points_a, features_a), (points_b, features_b) = (
        sift.detectAndCompute(image.astype(np.uint8), None) for image in (a, b)
    )
    if min(len(points_a), len(points_b)) < 10:
        return None
    matches = cv2.BFMatcher(crossCheck=True).match(features_a, features_b)
    if len(matches) < 10:
        return None
    source = np.array([points_a[match.queryIdx].pt for match in matches])
    target = np.array([points_b[match.trainIdx].pt for match in matches])
    return cv2.estimateAffine2D(source, target)[0]
