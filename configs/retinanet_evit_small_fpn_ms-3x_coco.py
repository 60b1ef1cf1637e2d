# RetinaNet with EViT-Small, on the multi-scale 3x schedule that Swin and PVT report.
# This recipe is mmevit's own: the paper has no such result, and its AP is unmeasured.
_base_ = ['retinanet_evit_small_fpn_1x_coco.py', '_base_/multi_scale.py']

model = dict(backbone=dict(drop_path_rate=0.2))

train_pipeline = [
    dict(type='LoadImageFromFile', backend_args=_base_.backend_args),
    dict(type='LoadAnnotations', with_bbox=True),
    dict(type='RandomFlip', prob=0.5),
    dict(type='RandomChoice', transforms=[[_base_.resize], [*_base_.crop, _base_.resize]]),
    dict(type='PackDetInputs'),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))

train_cfg = dict(max_epochs=36)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.001, by_epoch=False, end=1000),
    dict(type='MultiStepLR', milestones=[27, 33], gamma=0.1),
]
