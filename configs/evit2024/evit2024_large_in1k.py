# EViT2024-Large on ImageNet-1K at 224.
_base_ = 'evit2024_base_in1k.py'

model = dict(
    backbone=dict(arch='large', drop_path_rate=0.4),
    neck=dict(in_channels=576),
    head=dict(in_channels=576),
)
