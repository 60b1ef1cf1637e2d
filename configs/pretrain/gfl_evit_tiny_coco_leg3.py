# The pretrained detector's last stage: `fit`'s scales, with the learning rate falling to 0.
_base_ = 'gfl_evit_tiny_coco_leg1.py'

load_from = 'work_dirs/gfl_evit_tiny_coco_leg2/iter_1800.pth'

view = [
    dict(type='RandomResize', scale=(304, 304), ratio_range=(0.75, 1.35), keep_ratio=True),
    dict(type='RandomCrop', crop_size=(256, 192), allow_negative_crop=True),
]
train_dataloader = dict(batch_size=32, dataset=dict(pipeline=[*_base_.load, *view, *_base_.finish]))

train_cfg = dict(max_iters=450, val_interval=450)
optim_wrapper = dict(optimizer=dict(lr=8e-4))
param_scheduler = [dict(type='LinearLR', start_factor=1.0, end_factor=0.01, by_epoch=False)]
default_hooks = dict(checkpoint=dict(interval=50))
randomness = dict(seed=2)
