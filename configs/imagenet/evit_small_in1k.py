# EViT-Small on ImageNet-1K at 192 (Table 2).
_base_ = 'evit_base_in1k.py'

model = dict(backbone=dict(arch='small', drop_path_rate=0.2), neck=dict(in_channels=448))

_base_.train_pipeline[1].scale = _base_.test_pipeline[2].crop_size = 192
_base_.test_pipeline[1].scale = 219
train_dataloader = dict(dataset=dict(pipeline=_base_.train_pipeline))
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=_base_.test_pipeline))
