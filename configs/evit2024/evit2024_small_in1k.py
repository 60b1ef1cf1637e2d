# EViT2024-Small on ImageNet-1K at 224.
_base_ = 'evit2024_base_in1k.py'

model = dict(backbone=dict(arch='small', drop_path_rate=0.2))
