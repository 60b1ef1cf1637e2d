"""What would give a wrong score or a wrong model is put right, or refused before any work."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

import mmevit
from mmevit.config.loading import load_config
from mmevit.toolkit.datasets.reading import read_dataset
from mmevit.toolkit.evaluate.tta import enable_tta
from tests.helpers import mini_config
from tests.toolkit.datasets import examples

FIT = ['fit', 'd', '--out', 'out', '--size', 64, 64, '--epochs', 1]


def make(layout):
    """Returns a label file, and where the list of the validation split goes."""
    if layout == 'voc':
        examples.voc(*'pqr', train='pq')
        return 'd/Annotations/p.xml', 'd/ImageSets/Main/val.txt'
    examples.yolo(*'pqr')
    examples.write('d/train.txt', 'images/p.png\nimages/q.png')
    declared = 'train: train.txt\nval: val.txt\nnames: [a]'
    examples.write(*(('d/data.yaml', declared) if layout == 'yolo' else ('d/classes.txt', 'a')))
    return 'd/labels/p.txt', 'd/val.txt'


@pytest.mark.parametrize('layout', ['voc', 'yolo', 'undeclared'])
def test_a_list_whose_rows_match_no_image(cli, layout):
    examples.write(make(layout)[1], 'images/x.png\nimages/y.png')
    assert 'val.txt (images/x.png, images/y.png) names a' in cli('check', 'd', status=1)


@pytest.mark.parametrize('layout', ['voc', 'yolo', 'undeclared'])
def test_a_label_file_that_is_a_dangling_link(cli, layout):
    file, val = make(layout)
    examples.write(val, 'r' if layout == 'voc' else 'images/r.png')
    cli('check', 'd')
    os.remove(file), os.symlink('gone', file)
    assert os.path.basename(file) in cli('check', 'd', status=1)


def test_images_that_training_or_scoring_would_fail_on(cli):
    examples.yolo('train/p', 'train/q', 'val/r')
    examples.write('d/classes.txt', 'a')
    examples.write_image('d/images/train/p.png', (3000, 4))
    assert 'p.png' in cli(*FIT, status=1)
    examples.write_image('d/images/train/p.png'), os.remove('d/images/val/r.png')
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    Image.fromarray(noise).save(path := Path('d/images/val/r.jpg'), quality=95)
    path.write_bytes(path.read_bytes()[:2000] + path.read_bytes()[2500:])
    assert 'r.jpg is damaged' in cli(*FIT, status=1)
    assert not os.path.exists('out')


def test_names_that_look_the_same_are_one_class():
    examples.voc(*'pqr')
    for file, name in zip('pqr', ['caf\xe9 cup', 'caf\xe9\xa0cup', 'cafe\u0301 cup'], strict=True):
        examples.write(f'd/Annotations/{file}.xml', examples.voc_text([(name, examples.BOX)]))
    assert read_dataset('d').split().labels.class_counts() == {'caf\xe9 cup': 3}


def test_results_straight_out_of_arrays_and_of_pycocotools():
    polygon = [[40, 15, 60, 15, 60, 35, 40, 35]]
    examples.write('a.json', examples.coco_text(['a.png'], segmentation=polygon))
    (rle,) = coco_mask.frPyObjects(polygon, 50, 100)
    result = dict(image_id=np.int64(1), category_id=np.int32(0), score=np.float32(0.9))
    result |= dict(bbox=np.float32(examples.BOX), segmentation=rle)
    scores = mmevit.evaluate('a.json', [result, result | dict(category_id=5, category_name='b')])
    assert scores['bbox_mAP'] == scores['segm_mAP'] == 1


def test_flipping_keeps_the_model_s_limit_and_nms_threshold():
    options = {'model.test_cfg.max_per_img': 120, 'model.test_cfg.nms.iou_threshold': 0.9}
    enable_tta(cfg := load_config(mini_config('.'), options))
    assert (cfg.model.tta_cfg.max_per_img, cfg.model.tta_cfg.nms.iou_threshold) == (120, 0.9)


def test_flipping_refuses_a_single_stage_mask_head():
    with pytest.raises(mmevit.InputError, match='cannot merge masks'):
        enable_tta(load_config(mini_config('.'), {'model.mask_head.type': 'FCNMaskHead'}))


def test_a_crowd_raises_coco_s_limit(cli, trained):
    examples.write_image('im/a.png')
    crowd = {'a.png': [('circle', [i / 2, 5, 9, 9]) for i in range(101)]}
    examples.write('a.json', examples.coco_text(crowd, ('circle', 'square', 'triangle', 'star')))
    settings = 'max_per_img=100, nms_pre=1000, nms=dict(iou_threshold=0.9)'
    config = mini_config('.', extra=f"model['test_cfg'].update({settings})")
    cli('test', config, trained()[1], '--annotations', 'a.json', '--coco-results', 'r')
    count = len(json.loads(Path('r.bbox.json').read_text()))
    assert 101 < count <= 200


def test_classes_are_never_matched_by_position(cli, trained, shapes):
    labels = (shapes / 'annotations/instances_val2017.json').read_text()
    examples.write('a.json', labels.replace('"star"', '"comet"'))
    config = mini_config('.')
    config.write_text(config.read_text().replace("'star'", "'comet'"))
    command = ['test', config, trained()[1], '--annotations', 'a.json']
    assert 'other names' in cli(*command, '--images', shapes / 'val2017', status=1)
