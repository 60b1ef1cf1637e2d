# Fine-tuning EViT-Small at 192 (Table 5).
_base_ = 'transfer_base.py'

model = dict(backbone=dict(arch='small'), neck=dict(in_channels=448))

_base_.train_pipeline[1].scale = _base_.test_pipeline[2].crop_size = 192
_base_.test_pipeline[1].scale = 219
train_dataloader = dict(dataset=dict(pipeline=_base_.train_pipeline))
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=_base_.test_pipeline))
