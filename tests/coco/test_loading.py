"""The loading steps that the dataset puts in, against mmdet's own."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from mmcv.transforms import Compose
from mmdet.datasets import CocoDataset
from mmengine.registry import DefaultScope
from PIL import Image

from tests.coco.coco_cases import CLASSES, HEIGHT, WIDTH, clean, dataset, save

LOAD = [dict(type='LoadImageFromFile'), dict(type='LoadAnnotations', with_mask=True)]
RESIZE, PACK = dict(type='Resize', scale=(97, 71), keep_ratio=True), dict(type='PackDetInputs')


@pytest.fixture(autouse=True)
def pictures(isolated):
    Path('set').mkdir()
    for image in clean()['images']:
        Image.new('RGB', (WIDTH, HEIGHT)).save(image['file_name'])
    with DefaultScope.overwrite_default_scope('mmdet'):
        yield


@pytest.mark.parametrize(
    'steps',
    [
        [],
        [RESIZE],
        [dict(RESIZE, keep_ratio=False)],
        [dict(type='RandomFlip', prob=1.0), RESIZE],
        [dict(type='FilterAnnotations', min_gt_bbox_wh=(30, 30)), RESIZE],
        [dict(type='RandomCrop', crop_size=(150, 120)), dict(type='Pad', size_divisor=32)],
    ],
)
def test_masks_are_those_of_mmdet(steps):
    path, pipeline, masks = save(clean()), [*LOAD, *steps, PACK], []
    options = dict(metainfo=dict(classes=CLASSES), data_prefix=dict(img=''), pipeline=pipeline)
    for data in (dataset(path, pipeline=pipeline), CocoDataset(ann_file=path, **options)):
        np.random.seed(0)
        masks.append(data[0]['data_samples'].gt_instances.masks.masks)
    assert masks[0].any()
    assert np.array_equal(*masks)


@pytest.mark.parametrize('pipeline', [[*LOAD, RESIZE, PACK], [LOAD[0], RESIZE, LOAD[1], PACK]])
def test_memory_does_not_follow_objects_times_pixels(pipeline):
    content = clean()
    content['images'] = [dict(id=8, file_name='big.png', width=1000, height=1000)]
    content['annotations'] = content['annotations'][:4] * 25
    Image.new('RGB', (1000, 1000)).save('big.png')
    data = dataset(save(content), pipeline=pipeline)
    tracemalloc.start()
    count = len(data[0]['data_samples'].gt_instances.masks)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 100
    assert peak < 15e6  # all the masks take 100 MB


def test_a_pipeline_that_a_hook_puts_in_keeps_the_image_rules():
    exif = Image.Exif()
    exif[274] = 6
    Image.new('RGB', (WIDTH, HEIGHT)).save('set/8.png', exif=exif)
    data = dataset(save(clean()))
    data.pipeline = Compose(LOAD)
    assert data[0]['img'].shape == (HEIGHT, WIDTH, 3)
