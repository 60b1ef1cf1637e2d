# EViT-Large on ImageNet-1K at 224 (Table 2).
_base_ = 'evit_base_in1k.py'

model = dict(backbone=dict(arch='large', drop_path_rate=0.4))
