# EViT-Tiny from scratch on a folder of 32x32 images, such as CIFAR-10's: minutes on a CPU.
_base_ = '../transfer/evit_small_folder.py'

model = dict(backbone=dict(arch='tiny', drop_path_rate=0.0), neck=dict(in_channels=384))

load, pack = dict(type='LoadImageFromFile'), dict(type='PackInputs')
train_pipeline = [
    load,
    dict(type='RandomCrop', crop_size=32, padding=4),
    dict(type='RandomFlip', prob=0.5),
    pack,
]
test_pipeline = [load, pack]
train_dataloader = dict(num_workers=0, dataset=dict(pipeline=train_pipeline))
val_dataloader = test_dataloader = dict(num_workers=0, dataset=dict(pipeline=test_pipeline))

train_cfg = dict(max_epochs=12, val_interval=4)
optim_wrapper = dict(optimizer=dict(lr=3e-4), clip_grad=dict(max_norm=5))
param_scheduler = [
    dict(type='LinearLR', start_factor=0.01, end=1, convert_to_iter_based=True),
    dict(type='CosineAnnealingLR', convert_to_iter_based=True),
]
default_hooks = dict(checkpoint=dict(interval=4))
randomness = dict(seed=0)
