"""Cut a large image into overlapping tiles, and merge their detections."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from pycocotools import mask as coco_mask

from ...coco.masks import as_text, to_rle
from ...utils.boxes import iou
from ...utils.errors import InputError
from .results import Detections

OVERLAP = 0.25  # of a tile's side, at least
NEAR = 0.02  # of a tile's side: a box that ends this near a seam may be cut off by it
SAME = 0.5  # the IoU of two detections of one object, within the strip that both tiles see


class TileDetection(NamedTuple):
    tile: int
    row: int  # in that tile's results


def tile_windows(width: int, height: int, side: int) -> np.ndarray:
    """Return evenly spaced tiles as rows of x1, y1, x2, y2."""
    if type(side) is not int or side < 32:
        raise InputError(f'A tile must have a side of 32 pixels or more, not {side!r}.')

    def starts(length: int) -> np.ndarray:
        rest = max(length - side, 0)
        return np.linspace(0, rest, math.ceil(rest / (side * (1 - OVERLAP))) + 1).round()

    corners = np.array([(x, y) for y in starts(height) for x in starts(width)], int)
    return np.hstack([corners, np.minimum(corners + side, (width, height))])


def merge_tiles(rgb: np.ndarray, windows: np.ndarray, found: Sequence[Detections]) -> Detections:
    tiles = _Tiles(windows, found, rgb.shape[1], rgb.shape[0])
    objects = [parts for group in tiles.groups() if (parts := tiles.parts_to_keep(group))]
    objects.sort(key=lambda parts: -max(map(tiles.score, parts)))
    firsts = [parts[0] for parts in objects]
    return Detections(
        picture=rgb,
        scores=np.array([max(map(tiles.score, parts)) for parts in objects], np.float32),
        labels=np.array([found[tile].labels[row] for tile, row in firsts], np.int64),
        names=np.array([found[tile].names[row] for tile, row in firsts], str),
        boxes=np.array([tiles.box(parts) for parts in objects], np.float32).reshape(-1, 4),
        rles=None if found[0].rles is None else [tiles.mask(parts) for parts in objects],
    )


def _neighbors(windows: np.ndarray) -> list[list[int]]:
    """List for each tile of the grid those that overlap it, including itself."""

    def overlapping(starts: np.ndarray, side: int) -> list[range]:
        first, last = np.searchsorted(starts, [starts - side + 1, starts + side])
        return list(map(range, first, last))

    width, height = windows[0, 2:] - windows[0, :2]
    columns = overlapping(np.unique(windows[:, 0]), width)
    rows = overlapping(np.unique(windows[:, 1]), height)
    return [[y * len(columns) + x for y in ys for x in xs] for ys in rows for xs in columns]


class _Tiles:
    def __init__(
        self, windows: np.ndarray, found: Sequence[Detections], width: int, height: int
    ) -> None:
        self.windows, self.found, self.size = windows, found, (width, height)
        self.boxes = [f.boxes + np.tile(w[:2], 2) for f, w in zip(found, windows, strict=True)]
        self.neighbors = _neighbors(windows)
        # The area in which a box is not cut by a seam. The image's own edges are not seams.
        margin = NEAR * (windows[0, 2:] - windows[0, :2]).max() * np.array([1, 1, -1, -1])
        is_edge = windows == (0, 0, width, height)
        self.interiors = np.where(is_edge, -np.inf * np.sign(margin), windows + margin)

    def score(self, part: TileDetection) -> float:
        return self.found[part.tile].scores[part.row]

    def box(self, parts: Sequence[TileDetection]) -> np.ndarray:
        boxes = np.array([self.boxes[tile][row] for tile, row in parts])
        return np.hstack([boxes[:, :2].min(0), boxes[:, 2:].max(0)])

    def groups(self) -> list[list[TileDetection]]:
        """Group the detections by object, at most one per tile. High scores pair up first."""
        detections = [
            TileDetection(t, row) for t, f in enumerate(self.found) for row in range(len(f))
        ]
        group_of = {part: [part] for part in detections}
        for a, b in sorted(self._pairs(), key=lambda pair: -sum(map(self.score, pair))):
            joined = group_of[a] + group_of[b]
            if len({part.tile for part in joined}) == len(joined):
                group_of.update(dict.fromkeys(joined, joined))
        return [group for part, group in group_of.items() if part == group[0]]

    def _pairs(self) -> Iterator[tuple[TileDetection, TileDetection]]:
        for a, b in ((a, b) for a, near in enumerate(self.neighbors) for b in near if a < b):
            low = np.tile(np.maximum(self.windows[a, :2], self.windows[b, :2]), 2)
            high = np.tile(np.minimum(self.windows[a, 2:], self.windows[b, 2:]), 2)
            agree = iou(self.boxes[a].clip(low, high), self.boxes[b].clip(low, high)) > SAME
            agree &= self.found[a].labels[:, None] == self.found[b].labels
            for row, other in np.argwhere(agree).tolist():
                yield TileDetection(a, row), TileDetection(b, other)

    def parts_to_keep(self, group: list[TileDetection]) -> list[TileDetection]:
        """Return the best detection that no seam cuts, or else all the pieces."""
        if whole := [part for part in group if self._seen_whole([part], [part.tile])]:
            return [max(whole, key=self.score)]
        # A piece at a seam is dropped if a tile that contains it whole did not detect it.
        return [] if self._seen_whole(group, self.neighbors[group[0].tile]) else group

    def _seen_whole(self, parts: Sequence[TileDetection], tiles: list[int]) -> bool:
        box, interiors = self.box(parts), self.interiors[tiles]
        return bool(((interiors[:, :2] <= box[:2]) & (box[2:] <= interiors[:, 2:])).all(1).any())

    def mask(self, parts: Sequence[TileDetection]) -> dict[str, Any]:
        """Merge the masks in the columns that their tiles cover, to save memory."""
        width, height = self.size
        windows = self.windows[[part.tile for part in parts]]
        left, right = windows[:, 0].min(), windows[:, 2].max()
        strip = np.zeros((height, right - left), np.uint8, order='F')
        for (tile, row), (x1, y1, x2, y2) in zip(parts, windows, strict=True):
            rles = self.found[tile].rles
            assert rles
            strip[y1:y2, x1 - left : x2 - left] |= coco_mask.decode(rles[row])
        changes = np.flatnonzero(np.diff(strip.ravel('F'), prepend=0, append=0)) + left * height
        counts = np.diff([0, *changes, width * height]).tolist()
        return as_text(to_rle({'size': [height, width], 'counts': counts}, self.size))
