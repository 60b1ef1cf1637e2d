# Table 6: one fovea after the other.
_base_ = '../imagenet/evit_base_in1k.py'

model = dict(backbone=dict(connection='cascade'))
