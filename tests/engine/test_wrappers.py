"""EViT inside a wrapper: mmdet's SoftTeacher holds two copies of a detector."""

from pathlib import Path

import pytest
import torch

import mmevit
from mmevit import EViT, InputError
from mmevit.checkpoints.files import load_from_local
from tests.helpers import MINI, mini_config

SOFT_TEACHER = """
_base_ = 'mmdet::soft_teacher/soft-teacher_faster-rcnn_r50-caffe_fpn_180k_semi-0.1-coco.py'
detector = dict(
    backbone=dict(_delete_=True, type='EViT', arch={arch}),
    neck=dict(in_channels={arch[widths]}, out_channels=8),
    rpn_head=dict(in_channels=8, feat_channels=8),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=8),
        bbox_head=dict(num_classes=4, in_channels=8, fc_out_channels=8),
    ),
    train_cfg=dict(rpn_proposal=dict(nms_pre=20, max_per_img=10)),
    test_cfg=dict(rpn=dict(nms_pre=20, max_per_img=10)),
)
model = dict(detector=detector)
for part in _base_.train_dataloader.dataset.datasets:
    part.update(
        type='EViTCocoDataset',
        ann_file='annotations/instances_train2017.json',
        metainfo=dict(classes=('circle', 'square', 'triangle', 'star')),
    )
labelled, unlabelled = (part.pipeline for part in _base_.train_dataloader.dataset.datasets)
for step in (*labelled, *unlabelled[-1].unsup_teacher, *unlabelled[-1].unsup_student):
    if step.type == 'RandomResize':
        step.scale = [(64, 64), (64, 64)]
train_dataloader = dict(num_workers=0, persistent_workers=False)
train_cfg = dict(max_iters=1)
param_scheduler = None
optim_wrapper = dict(optimizer=dict(_delete_=True, type='AdamW', lr=1e-9))
tensorboard = False
"""
KEY = 'backbone.stages.0.blocks.0.cffn.fc1.weight'


@pytest.fixture
def train(shapes):
    Path('semi.py').write_text(SOFT_TEACHER.format(arch=MINI))

    def run(changes, **options):
        options |= dict(data_root=shapes, no_validate=True, cfg_options=changes)
        return mmevit.train('semi.py', **options)

    return run


def test_pretrained_weights_and_layer_decay_reach_the_student(train):
    torch.save((own := EViT(MINI)).state_dict(), 'own.pth')
    run = train({'optim_wrapper.paramwise_cfg.layer_decay_rate': 0.5}, pretrained='own.pth')
    assert 'SoftTeacher on EViT' in run.log.read_text()
    checkpoint, expected = load_from_local(str(run.checkpoint)), own.state_dict(prefix='backbone.')
    for role in ('student', 'teacher'):
        torch.testing.assert_close(checkpoint['state_dict'][f'{role}.{KEY}'], expected[KEY])
    rates = {group['lr'] / 1e-9 for group in checkpoint['optimizer']['param_groups']}
    assert sorted(rates) == pytest.approx([1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1])

    state = checkpoint['state_dict']
    plain = {k.removeprefix('student.'): v for k, v in state.items() if k.startswith('student.')}
    torch.save(dict(state_dict=plain), 'plain.pth')
    loaded = load_from_local(str(train({'load_from': 'plain.pth'}).checkpoint))['state_dict']
    torch.testing.assert_close(loaded[f'teacher.{KEY}'], expected[KEY])


@pytest.mark.parametrize(
    ('changes', 'message'),
    [
        ({'neck.in_channels': [1, 2, 3, 4]}, r'model\.detector\.neck\.in_channels is'),
        ({'roi_head.bbox_head.num_classes': 9}, r's model\.detector\.roi_head\.bbox_head\.\w+=4$'),
        (
            {
                'backbone.arch': 'tiny',
                'backbone.pretrained': True,
                'neck.in_channels': [48, 96, 192, 384],
            },
            r'In model\.data_preprocessor\.data_preprocessor, set mean',
        ),
    ],
)
def test_the_checks_name_the_keys_inside_the_wrapper(train, changes, message):
    with pytest.raises(InputError, match=message):
        train({f'model.detector.{key}': value for key, value in changes.items()})


def test_the_layer_decay_of_mmdet_s_convnext_configs_gets_our_setting(shapes):
    changes = {'optim_wrapper.constructor': 'LearningRateDecayOptimizerConstructor'}
    with pytest.raises(InputError, match='layer_decay_rate'):
        mmevit.train(mini_config('.'), data_root=shapes, cfg_options=changes)
