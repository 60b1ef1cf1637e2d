# Table 6: the two foveae side by side.
_base_ = '../imagenet/evit_base_in1k.py'

model = dict(backbone=dict(connection='parallel'))
