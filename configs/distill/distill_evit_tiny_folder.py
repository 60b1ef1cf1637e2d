# Distill DINOv2 into EViT-Tiny on a folder of images, at a size that suits a CPU.
custom_imports = dict(imports=['mmevit'])
runner_type = 'EViTRunner'
default_scope = 'mmpretrain'

model = dict(
    type='EViTDistiller',
    backbone=dict(type='EViT', arch='tiny', out_indices=(1, 2, 3)),
    teacher='facebook/dinov2-small',
    hint_weight=0.5,
    data_preprocessor=dict(
        type='mmengine.ImgDataPreprocessor',
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
    ),
)

images = dict(type='EViTUnlabelledDataset', data_root='data/pictures', inputs=['.'], shrink_to=512)
view = dict(type='RandomResizedCrop', scale=128, crop_ratio_range=(0.1, 1.0), interpolation='area')
vary = [
    dict(type='RandomFlip', prob=0.5),
    dict(type='ColorJitter', brightness=0.4, contrast=0.4, saturation=0.4, backend='cv2'),
]
fit = dict(type='ResizeEdge', scale=128, interpolation='area')
center = dict(type='CenterCrop', crop_size=128)
pack = dict(type='PackInputs')
train_dataloader = dict(
    batch_size=64,
    num_workers=0,
    sampler=dict(type='DefaultSampler', shuffle=False),  # the dataset draws at random
    dataset=dict(images, samples=5120, pipeline=[view, *vary, pack]),
)
val_dataloader = dict(
    batch_size=4,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(images, pipeline=[fit, center, pack]),
)
val_evaluator = dict(type='EViTFeatureMetric')

train_cfg = dict(by_epoch=True, max_epochs=10)
val_cfg = dict()
optim_wrapper = dict(
    constructor='EViTOptimWrapperConstructor',
    optimizer=dict(type='EViTMuon', lr=3e-3, weight_decay=0.05),
    paramwise_cfg=dict(norm_decay_mult=0.0, bias_decay_mult=0.0),
    clip_grad=dict(max_norm=1.0),
)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.01, by_epoch=False, end=40),
    dict(type='CosineAnnealingLR', convert_to_iter_based=True),
]

default_hooks = dict(
    logger=dict(type='LoggerHook', interval=50),
    checkpoint=dict(type='CheckpointHook', interval=1, max_keep_ckpts=1),
)
custom_hooks = [dict(type='EViTFeaturePreviewHook')]
randomness = dict(seed=0)
