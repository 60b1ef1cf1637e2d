import numpy as np
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from mmevit.toolkit.datasets.shapes import generate


def test_labels_are_valid_coco(shapes):
    coco = COCO(shapes / 'annotations/instances_train2017.json')
    assert {a['category_id'] for a in coco.anns.values()} == {1, 2, 3, 4}
    overlaps = 0
    for annotations in coco.imgToAnns.values():
        masks = [coco.annToMask(a) for a in annotations]
        assert np.sum(masks, axis=0).max() == 1  # only the visible part is labelled
        assert [m.sum() for m in masks] == [a['area'] for a in annotations]
        boxes = [a['bbox'] for a in annotations]
        overlaps += (coco_mask.iou(boxes, boxes, [0] * len(boxes)) > 0).sum() - len(boxes)
    assert overlaps > 0


def test_images_are_repeatable_and_held_out(shapes, tmp_path):
    generate(tmp_path, train=10, val=5)
    first, second = (
        [p.read_bytes() for p in sorted(r.glob('*/*.jpg'))] for r in (shapes, tmp_path)
    )
    assert first == second
    assert len(set(first)) == 15
