"""The masks of EViTMaskGFL reach tiles, `predict` and `evaluate`."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

import mmevit
from tests.models.test_mask_gfl import checkpoint, image, iou  # noqa: F401


def test_each_tile_gives_its_mask(checkpoint):  # noqa: F811
    one = image()
    side = max(one.shape)
    scene = np.pad(one, [(0, 0), (0, 2 * side), (0, 0)])
    best = mmevit.load(checkpoint)(scene, tile=side, classes=['triangle'])[0]
    assert best.masks.shape == (1, *scene.shape[:2])
    assert iou(best.masks[0, :, : one.shape[1]]) > 0.75


def test_its_own_labels_get_a_high_mask_ap(cli, checkpoint):  # noqa: F811
    Image.fromarray(image()).save('a.png')
    cli('predict', checkpoint, 'a.png', '--max-dets', 1, '--out', 'found')
    assert 'segmentation' in json.loads(Path('found/results.json').read_text())[0]
    cli('predict', checkpoint, 'a.png', '--max-dets', 1, '--format', 'coco', '--out', 'labels')
    assert mmevit.load(checkpoint).evaluate('labels')['segm_mAP_75'] == 1
