"""Labels with results, for the tests of the report."""

import numpy as np
from pycocotools import mask as coco_mask

from mmevit.coco.records import read_coco
from mmevit.toolkit.report.mistakes import analyze
from mmevit.toolkit.scoring.scored_results import ScoredResults
from tests.coco.coco_cases import save

A, B = 1, 2


def box(x, side=40):
    return [x, 0, side, side]


def coco_case(objects, found, names=('a', 'b')):
    """Objects are (class, box) and found ones (class, box, score), then perhaps an image."""
    annotations = [
        dict(category_id=key, bbox=where, image_id=sum(image)) for key, where, *image in objects
    ]
    results = [
        dict(category_id=key, bbox=where, score=score, image_id=sum(image))
        for key, where, score, *image in found
    ]
    numbers = sorted({record['image_id'] for record in annotations + results})
    content = dict(
        images=[dict(id=i, file_name=f'{i}.png', width=640, height=64) for i in numbers],
        categories=[dict(id=i, name=name) for i, name in enumerate(names, start=1)],
        annotations=annotations,
    )
    return content, results


def analysis_of(objects, found, score_thr=0.5, input_size=None):
    content, results = coco_case(objects, found)
    scored = ScoredResults.of(read_coco(save(content)), results, 'results', 100)
    return analyze(scored.matches()['bbox'], scored.scores['bbox'], score_thr, input_size)


def random_case(seed, classes=2, images=3, objects=20, results=40):
    """Overlapping triangles, two of them crowds, and results with tied scores."""
    rng = np.random.default_rng(seed)

    def record():
        x, y, width, height = *rng.integers(0, 30, 2).tolist(), *rng.uniform(30, 50, 2).tolist()
        return dict(
            image_id=int(rng.integers(images)) + 1,
            category_id=int(rng.integers(classes)) + 1,
            bbox=[x, y, width, height],
            segmentation=[[x, y, x + width, y, x, y + height]],
        )

    def result():
        made = record()
        (rle,) = coco_mask.frPyObjects(made['segmentation'], 99, 99)
        rle['counts'] = rle['counts'].decode()
        return dict(made, segmentation=rle, score=int(rng.integers(1, 10)) / 10)

    content = dict(
        info={},
        images=[
            dict(id=i + 1, file_name=f'{i + 1}.png', width=99, height=99) for i in range(images)
        ],
        categories=[dict(id=i + 1, name=f'class {i}') for i in range(classes)],
        annotations=[
            dict(record(), id=i + 1, area=900, iscrowd=int(i < 2)) for i in range(objects)
        ],
    )
    return content, [result() for _ in range(results)]
