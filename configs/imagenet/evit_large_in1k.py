# EViT-Large on ImageNet-1K at 256 (Table 2).
_base_ = 'evit_large_224_in1k.py'

_base_.train_pipeline[1].scale = _base_.test_pipeline[2].crop_size = 256
_base_.test_pipeline[1].scale = 292
train_dataloader = dict(dataset=dict(pipeline=_base_.train_pipeline))
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=_base_.test_pipeline))
