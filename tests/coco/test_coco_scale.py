"""Loading at the size of COCO's training set, beside the stock dataset. It prints the figures."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]

LOAD = """
import resource, sys, time
import mmevit
from mmdet.registry import DATASETS
start = time.process_time()
data = DATASETS.build(dict(type=sys.argv[1], ann_file='big.json', data_prefix=dict(img=''),
                           filter_cfg=dict(filter_empty_gt=True, min_size=32)))
seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(f'{len(data)} images, {seconds:.1f} s, {peak / 1e6:.2f} GB')
"""


@pytest.mark.parametrize('share', [4, 1])
def test_both_datasets_load_the_same_images(shared, share):
    coco = json.loads(
        (shared / 'data/coco_sample/annotations/instances_train2017.json').read_text()
    )
    images, annotations = 118_287 // share, 860_001 // share
    image, real = dict(coco['images'][0], width=640, height=640), coco['annotations']
    real = [annotation for annotation in real if not annotation['iscrowd']]
    coco['images'] = [dict(image, id=i + 1, file_name=f'{i}.jpg') for i in range(images)]
    coco['annotations'] = [
        dict(real[i % len(real)], id=i + 1, image_id=i % images + 1) for i in range(annotations)
    ]
    Path('big.json').write_text(json.dumps(coco))
    for kind in ('CocoDataset', 'EViTCocoDataset'):
        report = subprocess.check_output(
            [sys.executable, '-c', LOAD, kind], text=True
        ).splitlines()[-1]
        print(f'{kind}: {report}')
        assert report.startswith(f'{images} images')
