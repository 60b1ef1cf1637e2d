"""Compare two images pixel by pixel, to tell one image saved twice from two similar ones."""

from collections.abc import Iterator

import cv2
import numpy as np

from .hashes import FLAT, UPRIGHT

LONGEST_SIDE = 2048  # of the comparison
# Saving an image again changes its brightness by a few gray levels, and by more along an edge.
# JPEG keeps the color less exactly, so that is compared after a wider blur.
GRAY_TOLERANCE, COLOR_TOLERANCE, EDGE_TOLERANCE = 12, 16, 0.25
OUTLIER = 0.45  # of the tolerance
HALF_A_PIXEL = 0.5
BLACK = 8  # gray levels
RESIZING = (cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_NEAREST_EXACT)  # as people may have done it


def is_same_image(first: str, second: str, flip: tuple[int, ...] = ()) -> bool:
    """Whether the two differ, in any place, by no more than re-encoding and resizing explain.

    `flip` holds the axes of the first image to reverse.
    """
    images = np.flip(_read(first), flip), _read(second)
    for method in RESIZING if images[0].shape != images[1].shape else RESIZING[:1]:
        a, b = _at_one_size(*images, method)
        gray = _gray(a), _gray(b)
        if _agree(*gray, 1, GRAY_TOLERANCE) and _agree(a, b, 2, COLOR_TOLERANCE):
            return not _has_moved(*gray)
    return False


def is_augmented_variant(first: str, second: str) -> bool:
    """As `is_same_image`, but the color, the brightness, the angle and the crop may differ too."""
    for a, b, overlap in _alignments(_read(first), _read(second)):
        gray = _gray(a), _gray(b)
        inside = np.stack([image[overlap] for image in gray])
        if overlap.mean() < 0.25 or inside.std(1).min() < FLAT or np.corrcoef(inside)[0, 1] < 0.9:
            continue
        # Brightening clips each channel by itself. A new hue leaves only the gray levels alike.
        channels = zip(cv2.split(a), cv2.split(b), strict=True)
        if _agree_at_one_brightness(*gray, overlap) or all(
            _agree_at_one_brightness(*pair, overlap) for pair in channels
        ):
            return True
    return False


def _agree_at_one_brightness(a: np.ndarray, b: np.ndarray, overlap: np.ndarray) -> bool:
    """Tries both ways, as either may have clipped highlights."""
    return any(
        _agree(_with_brightness_of(image, target, overlap), target, 1, COLOR_TOLERANCE)
        for image, target in ((a, b), (b, a))
    )


def _with_brightness_of(image: np.ndarray, target: np.ndarray, overlap: np.ndarray) -> np.ndarray:
    """Match the histograms within `overlap`. Outside it, the result is `target`."""
    levels = [np.quantile(each[overlap], np.linspace(0, 1, 257)) for each in (image, target)]
    return np.where(overlap, np.interp(image, *levels), target).astype(np.float32)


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


def _at_one_size(
    a: np.ndarray, b: np.ndarray, method: int = cv2.INTER_AREA
) -> tuple[np.ndarray, np.ndarray]:
    size = np.minimum(a.shape[1::-1], b.shape[1::-1]).tolist()
    a, b = (cv2.resize(image, size, interpolation=method) for image in (a, b))
    return a, b


def _agree(a: np.ndarray, b: np.ndarray, blur: float, tolerance: float) -> bool:
    difference = np.abs(cv2.GaussianBlur(a - b, (0, 0), blur))
    contrast = np.minimum(_local_range(a), _local_range(b))
    error = difference / (tolerance + EDGE_TOLERANCE * contrast)
    # Compression spreads its error over the image, where another object makes one place stand out.
    return bool(error.max() <= min(1, OUTLIER + 2 * np.percentile(error, 99)))


def _local_range(image: np.ndarray) -> np.ndarray:
    """Over a window as wide as a JPEG block, across which an edge rings."""
    return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((9, 9), np.uint8))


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
            yield warped, target, np.ones(target.shape[:2], bool)
    for view in (a, a[:, ::-1]):
        if (matrix := _affine_between(_gray(view), _gray(b))) is not None:
            warped = cv2.warpAffine(view, matrix, b.shape[1::-1])
            # A rotation fills the corners with black. It also blurs, so both are blurred alike.
            is_filled = (_gray(warped) > BLACK) & (_gray(b) > BLACK)
            overlap = cv2.erode(is_filled.astype(np.uint8), np.ones((9, 9)))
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
