# The ready detector's second leg: views of the sizes that `fit` uses, as the rate falls to zero.
_base_ = 'gfl_evit_tiny_coco_leg1.py'

load_from = 'work_dirs/gfl_evit_tiny_coco_leg1/iter_950.pth'

view = [
    dict(type='RandomResize', scale=(336, 336), ratio_range=(0.76, 1.24), keep_ratio=True),
    dict(type='RandomCrop', crop_size=(288, 224), allow_negative_crop=True),
]
train_dataloader = dict(batch_size=12, dataset=dict(pipeline=[*_base_.load, *view, *_base_.finish]))

train_cfg = dict(max_iters=300, val_interval=300)
optim_wrapper = dict(optimizer=dict(lr=1e-3))
param_scheduler = [dict(type='LinearLR', start_factor=1.0, end_factor=0.01, by_epoch=False)]
randomness = dict(seed=1)
