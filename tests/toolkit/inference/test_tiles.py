"""Tiles, against a detector that sees exactly what lies in its tile."""

import tracemalloc

import numpy as np
import pytest
from pycocotools import mask as coco_mask

import mmevit
from mmevit import InputError
from mmevit.coco.masks import as_text
from mmevit.toolkit.inference.results import Detections
from mmevit.toolkit.inference.tiles import merge_tiles, tile_windows


def box_of(mask):
    rows, columns = np.nonzero(mask)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


def oracle(scene):
    """`scene` numbers each object's pixels, and the number gives its class and score."""
    numbers = np.unique(scene[scene > 0])[::-1]
    masks = [scene == number for number in numbers]
    return Detections(
        picture=scene,
        scores=numbers / 100,
        labels=numbers % 2,
        names=(numbers % 2).astype(str),
        boxes=np.array([box_of(mask) for mask in masks], float).reshape(-1, 4),
        rles=[as_text(coco_mask.encode(np.asfortranarray(mask, np.uint8))) for mask in masks],
    )


def in_tiles(scene, side):
    windows = tile_windows(*scene.shape[::-1], side)
    return merge_tiles(scene, windows, [oracle(scene[y1:y2, x1:x2]) for x1, y1, x2, y2 in windows])


@pytest.mark.parametrize('seed', range(20))
def test_objects_of_any_size_come_out_whole_and_once(seed):
    rng = np.random.default_rng(seed)
    scene = np.zeros(rng.integers(60, 300, 2), int)
    for number in range(1, 60):
        (y, x), (height, width) = rng.integers(0, scene.shape), rng.integers(3, 130, 2)
        if not scene[y : y + height, x : x + width].any():
            scene[y : y + height, x : x + width] = number
    found, expected = in_tiles(scene, 80), oracle(scene)
    assert found.boxes.tolist() == expected.boxes.tolist()
    assert found.labels.tolist() == expected.labels.tolist()
    assert np.array_equal(found.masks, expected.masks)


def test_a_scrap_at_a_seam_is_dropped_if_the_next_tile_sees_nothing_there():
    empty, scrap = np.zeros((80, 80), int), np.zeros((80, 80), int)
    scrap[30:40, 75:] = 1
    image, windows = np.zeros((80, 140)), tile_windows(140, 80, 80)
    assert len(merge_tiles(image, windows, [oracle(scrap), oracle(empty)])) == 0
    assert len(merge_tiles(image, windows, [oracle(empty), oracle(scrap)])) == 1  # a true edge


@pytest.mark.parametrize('seed', range(10))
def test_windows_cover_the_image_and_overlap(seed):
    width, height, side = np.random.default_rng(seed).integers(32, 500, 3).tolist()
    windows, covered = tile_windows(width, height, side), np.zeros((height, width), bool)
    for x1, y1, x2, y2 in windows:
        assert (x2 - x1, y2 - y1) == (min(side, width), min(side, height))
        covered[y1:y2, x1:x2] = True
    assert covered.all()
    assert np.diff(np.unique(windows[:, 0])).max(initial=0) <= 0.75 * side + 1


def test_memory_follows_the_number_of_tiles():
    def peak(side):
        image, windows = np.zeros((side, side), np.uint8), tile_windows(side, side, 64)
        found = [oracle(np.zeros((1, 1), int))] * len(windows)
        tracemalloc.start()
        merge_tiles(image, windows, found)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(2000) < 6 * peak(1000)  # four times the tiles


def test_a_model_works_in_tiles(trained):
    model = mmevit.load(trained('mask_rcnn')[1])
    image = np.random.default_rng(0).integers(0, 256, (64, 200, 3), np.uint8)
    whole, one_tile = model(image, score_thr=0), model(image, score_thr=0, tile=200)
    assert np.array_equal(whole.boxes, one_tile.boxes)
    assert np.array_equal(whole.masks, one_tile.masks)
    tiled = model(image, score_thr=0, tile=64)
    assert len(tiled) > len(whole)
    assert tiled.masks.shape == (len(tiled), 64, 200)
    with pytest.raises(InputError, match='32 pixels or more'):
        model(image, tile=8)
