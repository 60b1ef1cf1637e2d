# Mask R-CNN with EViT-Small, on the multi-scale 3x schedule that Swin and PVT report.
# This recipe is mmevit's own: the paper has no such result, and its AP is unmeasured.
_base_ = 'mask_rcnn_evit_small_fpn_1x_coco.py'

model = dict(backbone=dict(drop_path_rate=0.2))

resize = dict(
    type='RandomChoiceResize', scales=[(1333, s) for s in range(480, 801, 32)], keep_ratio=True
)
crop = [
    dict(resize, scales=[(1333, 400), (1333, 500), (1333, 600)]),
    dict(
        type='RandomCrop',
        crop_type='absolute_range',
        crop_size=(384, 600),
        allow_negative_crop=True,
    ),
]
train_pipeline = [
    dict(type='LoadImageFromFile', backend_args=_base_.backend_args),
    dict(type='LoadAnnotations', with_bbox=True, with_mask=True),
    dict(type='RandomFlip', prob=0.5),
    dict(type='RandomChoice', transforms=[[resize], [*crop, resize]]),
    dict(type='PackDetInputs'),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))

train_cfg = dict(max_epochs=36)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.001, by_epoch=False, end=1000),
    dict(type='MultiStepLR', milestones=[27, 33], gamma=0.1),
]
