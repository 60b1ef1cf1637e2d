"""The loading steps that the dataset puts in, against mmdet's own."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from mmcv.transforms import Compose
from mmdet.datasets import CocoDataset
from mmengine.registry import DefaultScope
from PIL import Image

from mmevit import InputError
from tests.coco.coco_cases import CLASSES, HEIGHT, WIDTH, clean, dataset, save

LOAD = [dict(type='LoadImageFromFile'), dict(type='LoadAnnotations', with_mask=True)]
RESIZE, PACK = dict(type='Resize', scale=(97, 71), keep_ratio=True), dict(type='PackDetInputs')


@pytest.fixture(autouse=True)
def images(isolated):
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


@pytest.mark.parametrize('color_type', ['color', 'grayscale'])
def test_a_thermal_image_keeps_its_contrast(color_type):
    pixels = np.full((HEIGHT, WIDTH), 29315, np.uint16)
    pixels[:50] = 29500
    Image.fromarray(pixels).save('set/8.png')
    image = dataset(save(clean()), pipeline=[dict(LOAD[0], color_type=color_type)])[0]['img']
    assert image.ndim == (3 if color_type == 'color' else 2)
    assert np.unique(image).tolist() == [0, 255]


def test_a_damaged_jpeg_is_refused_at_the_start_or_else_when_it_is_loaded():
    noise = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH), np.uint8)
    Image.fromarray(noise).save('set/8.png', 'JPEG')
    content = Path('set/8.png').read_bytes()
    Path('set/8.png').write_bytes(content[:3000] + content[6000:])
    data = dataset(save(clean()), pipeline=LOAD)
    with pytest.raises(InputError, match=r'8\.png is damaged'):
        data.check_images()
    data.is_all_of_coco = True
    data.check_images()
    with pytest.raises(InputError, match=r'8\.png is damaged'):
        data[0]
