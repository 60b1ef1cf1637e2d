# `fit --detector mask_rcnn`.
_base_ = ['mmdet::_base_/models/mask-rcnn_r50_fpn.py', '../_base_/fit.py']

model = dict(
    backbone=dict(
        _delete_=True, type='EViT', arch='tiny', drop_path_rate=0.1, pretrained='auto', max_keys=300
    ),
    neck=dict(in_channels=[48, 96, 192, 384]),
)

_base_.train_pipeline[1].with_mask = _base_.test_pipeline[2].with_mask = True
train_dataloader = dict(dataset=dict(pipeline=_base_.train_pipeline))
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=_base_.test_pipeline))
val_evaluator = test_evaluator = dict(metric=['bbox', 'segm'])
