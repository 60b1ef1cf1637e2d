# The pretrained detector's first stage: small crops of COCO, in two processes.
_base_ = ['../_base_/gfl_light.py', 'mmdet::_base_/default_runtime.py']

custom_imports = dict(imports=['mmevit', 'mmevit.toolkit.distill.detector'])
runner_type = 'EViTRunner'

model = dict(
    type='EViTDistillingGFL',
    teacher_width=384,
    feature_weight=3.0,
    backbone=dict(frozen_stages=1),
)

data_root = 'data/'
load = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='EViTUnstretch'),
    dict(
        type='EViTLoadTeacherMap', teacher='facebook/dinov2-small', cache='work_dirs/teacher_maps'
    ),
    dict(type='YOLOXHSVRandomAug'),
]
view = [
    dict(type='RandomResize', scale=(256, 256), ratio_range=(0.75, 1.25), keep_ratio=True),
    dict(type='RandomCrop', crop_size=(224, 160), allow_negative_crop=True),
]
finish = [
    dict(type='FilterAnnotations', min_gt_bbox_wh=(3, 3), keep_empty=False),
    dict(type='RandomFlip', prob=0.5),
    dict(
        type='PackDetInputs',
        meta_keys=('img_path', 'ori_shape', 'img_shape', 'homography_matrix', 'teacher_map'),
    ),
]
train_dataloader = dict(
    batch_size=16,
    num_workers=0,
    sampler=dict(type='InfiniteSampler', shuffle=True),
    dataset=dict(
        type='EViTStretchedCocoDataset',
        data_root=data_root,
        ann_file='coco_boxes/train.json',
        data_prefix=dict(img=''),
        pipeline=[*load, *view, *finish],
    ),
)
val_dataloader = test_dataloader = dict(
    batch_size=1,
    num_workers=0,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(
        type='EViTCocoDataset',
        data_root=data_root,
        ann_file='coco_boxes/val.json',
        data_prefix=dict(img='coco_boxes/val/'),
        test_mode=True,
        pipeline=[
            dict(type='LoadImageFromFile'),
            dict(type='Resize', scale=(416, 416), keep_ratio=True),
            dict(type='LoadAnnotations'),
            dict(type='PackDetInputs'),
        ],
    ),
)
val_evaluator = test_evaluator = dict(
    type='EViTCocoMetric', ann_file=data_root + 'coco_boxes/val.json', metric='bbox'
)

train_cfg = dict(type='IterBasedTrainLoop', max_iters=600, val_interval=600)
val_cfg = dict(type='ValLoop')
test_cfg = dict(type='TestLoop')
optim_wrapper = dict(
    type='OptimWrapper',
    constructor='EViTOptimWrapperConstructor',
    optimizer=dict(type='EViTMuon', lr=2e-3, weight_decay=0.05),
    paramwise_cfg=dict(
        custom_keys=dict(
            backbone=dict(lr_mult=0.5),
            laterals=dict(lr_mult=0.5),
            projector=dict(lr_mult=0.5),
            _convs=dict(kernels=True),  # the neck's and the head's inner layers
            gfl_cls=dict(lr_mult=2.0, decay_mult=0.0),
        )
    ),
    clip_grad=dict(max_norm=10),
)
param_scheduler = [dict(type='LinearLR', start_factor=0.01, by_epoch=False, end=40)]

default_hooks = dict(
    logger=dict(interval=20), checkpoint=dict(by_epoch=False, interval=100, max_keep_ckpts=2)
)
log_processor = dict(by_epoch=False, window_size=20)
randomness = dict(seed=0)
