# A short leg for EViT-Small, from the ready detector as tools/grow_weights.py has widened it.
_base_ = 'gfl_evit_tiny_coco_leg3.py'

load_from = 'grown.safetensors'
model = dict(backbone=dict(arch='small'), neck=dict(in_channels=[112, 224, 448]))

train_dataloader = dict(batch_size=16)
train_cfg = dict(max_iters=64, val_interval=64)
optim_wrapper = dict(optimizer=dict(lr=3e-4))
randomness = dict(seed=3)
