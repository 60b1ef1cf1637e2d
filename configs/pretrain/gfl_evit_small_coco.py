# Trains EViT-Small, starting from the pretrained detector as tools/grow_weights.py widens it.
_base_ = 'gfl_evit_tiny_coco_leg3.py'

load_from = 'grown.safetensors'
model = dict(backbone=dict(arch='small'), neck=dict(in_channels=[112, 224, 448]))

train_dataloader = dict(batch_size=24)
train_cfg = dict(max_iters=380, val_interval=380)
optim_wrapper = dict(optimizer=dict(lr=5e-4))
param_scheduler = [
    dict(type='LinearLR', start_factor=0.1, by_epoch=False, end=20),
    dict(type='LinearLR', start_factor=1.0, end_factor=0.01, by_epoch=False, begin=20, end=380),
]
randomness = dict(seed=4)
