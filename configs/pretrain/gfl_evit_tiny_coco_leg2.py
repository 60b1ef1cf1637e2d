# The pretrained detector's second stage: smaller crops, which teach more in the same time.
_base_ = 'gfl_evit_tiny_coco_leg1.py'

load_from = 'work_dirs/gfl_evit_tiny_coco_leg1/iter_600.pth'

view = [
    dict(type='RandomResize', scale=(192, 192), ratio_range=(0.75, 1.3), keep_ratio=True),
    dict(type='RandomCrop', crop_size=(160, 128), allow_negative_crop=True),
]
train_dataloader = dict(batch_size=48, dataset=dict(pipeline=[*_base_.load, *view, *_base_.finish]))

train_cfg = dict(max_iters=1800, val_interval=1800)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.1, by_epoch=False, end=10),
    dict(type='LinearLR', start_factor=1.0, end_factor=0.3, by_epoch=False, begin=600, end=1800),
]
randomness = dict(seed=1)
