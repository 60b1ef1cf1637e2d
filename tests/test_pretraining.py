"""The parts that train the pretrained detector, and the detector that they made."""

import json
import runpy
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from mmengine.registry import DATASETS, DefaultScope

import mmevit
from mmevit.checkpoints.weights import read_weights
from mmevit.config.loading import load_config
from mmevit.toolkit.distill.detector.teacher_maps import EViTLoadTeacherMap, view_targets
from tests.helpers import MINI, ROOT, small_teacher


@pytest.fixture
def cfg(shapes):
    """The first stage, on shapes that are said to have been twice as wide."""
    labels = json.loads((shapes / 'annotations/instances_train2017.json').read_text())
    labels['images'] = [image | dict(orig_width=2, orig_height=1) for image in labels['images']]
    Path('a.json').write_text(json.dumps(labels))
    cfg = load_config('gfl_evit_tiny_coco_leg1')
    cfg.train_dataloader.dataset.update(data_root='', ann_file='a.json')
    cfg.train_dataloader.dataset.data_prefix.img = str(shapes / 'train2017')
    cfg.train_dataloader.dataset.metainfo = dict(classes=('circle', 'square', 'triangle', 'star'))
    return cfg


def test_a_view_s_targets_are_the_teacher_s_features_under_its_cells(cfg, monkeypatch):
    def colors(self, bgr):
        assert bgr.shape == (128, 256, 3)
        return cv2.blur(bgr, (16, 16)).astype(np.float32)

    monkeypatch.setattr(EViTLoadTeacherMap, '_features', colors)
    data = cfg.train_dataloader.dataset
    data.pipeline = [step for step in data.pipeline if 'HSV' not in step.type]
    np.random.seed(0)
    with DefaultScope.overwrite_default_scope('mmdet'):
        views = list(DATASETS.build(data))
    for view in views:
        seen = torch.nn.functional.avg_pool2d(view['inputs'].float(), 16).permute(1, 2, 0)
        targets, is_image = view_targets(view['data_samples'], (11, 15))
        assert is_image[: len(seen), : seen.shape[1]].all() and not is_image[-1].any()
        assert (targets[: len(seen), : seen.shape[1]] - seen).abs().mean() < 5


@pytest.mark.integration
def test_a_leg_trains_and_is_packed_as_a_plain_detector(cfg, monkeypatch, shapes):
    pytest.importorskip('transformers')
    small_teacher('teacher')
    cfg.train_dataloader.dataset.pipeline[3].update(teacher='teacher', patches=8)
    cfg.model.update(teacher_width=16)
    cfg.model.backbone.arch, cfg.model.neck.in_channels = MINI, MINI['widths'][1:]
    cfg.model.bbox_head.num_classes, cfg.train_dataloader.batch_size = 4, 2
    cfg.train_cfg.max_iters, cfg.param_scheduler, cfg.default_hooks.logger.interval = 12, None, 1
    cfg.log_processor.window_size = 1
    run = mmevit.train(cfg, no_validate=True)
    rows = next(run.work_dir.glob('*/vis_data/scalars.json')).read_text().splitlines()
    errors = [json.loads(row)['loss_features'] for row in rows]
    assert errors[-1] < 0.95 * errors[0]

    monkeypatch.setattr(sys, 'argv', ['', str(run.checkpoint), 'w.safetensors', '--views', '24'])
    runpy.run_path(str(ROOT / 'tools/pack_detector.py'), run_name='__main__')
    model = mmevit.load('w.safetensors')
    assert (type(model.model).__name__, model.classes[0]) == ('GFL', 'circle')
    assert len(model.trained_on) == 10


def test_the_ready_detector_finds_people(cli, shared):
    model, data = mmevit.load('evit-tiny-coco'), shared / 'data/coco_boxes'
    labels = json.loads((data / 'val.json').read_text())
    labels['images'] = labels['images'][:16]
    kept = {image['id'] for image in labels['images']}
    labels['annotations'] = [a for a in labels['annotations'] if a['image_id'] in kept]
    Path('val.json').write_text(json.dumps(labels))
    scores = model.evaluate('val.json', images=data / 'val')
    assert scores['bbox_mAP_per_class']['person'] > 0.1
    image = data / 'val' / labels['images'][0]['file_name']
    assert 'Saved 1 images' in cli('predict', 'evit-tiny-coco', image)


def test_predict_says_that_it_is_only_a_starting_point(shapes, trained, cli):
    for model, lines in (('evit-tiny-coco', 1), ('mmevit::evit-tiny-coco', 1), (trained()[1], 0)):
        output = cli('predict', model, shapes / 'val2017/val_0001.jpg')
        assert output.count('is a starting point for `mmevit fit`') == lines


def test_evit_tiny_is_that_detector_s_backbone():
    backbone, detector = (read_weights(name).state for name in ('evit-tiny', 'evit-tiny-coco'))
    assert {key.partition('.')[0] for key in detector.keys() - backbone} == {'neck', 'bbox_head'}
    assert all(torch.equal(value, detector[key]) for key, value in backbone.items())
    with pytest.raises(mmevit.InputError, match='which has no head'):
        mmevit.load('evit-tiny')
