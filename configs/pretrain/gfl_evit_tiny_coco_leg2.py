# The ready detector's second leg: the same views in one process, as the rate falls.
_base_ = 'gfl_evit_tiny_coco_leg1.py'

load_from = 'work_dirs/gfl_evit_tiny_coco_leg1/iter_600.pth'

train_dataloader = dict(batch_size=32)
train_cfg = dict(max_iters=2400, val_interval=2400)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.1, by_epoch=False, end=10),
    dict(type='LinearLR', start_factor=1.0, end_factor=0.3, by_epoch=False, begin=600, end=2400),
]
randomness = dict(seed=1)
