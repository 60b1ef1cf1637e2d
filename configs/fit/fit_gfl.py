# `fit --detector gfl`, on a bare backbone.
_base_ = ['../_base_/gfl_light.py', '../_base_/fit.py']

model = dict(backbone=dict(max_keys=300))

# Adam's steps add up over a layer's inputs, and a narrow one has fewer.
optim_wrapper = dict(optimizer=dict(lr=1e-3), paramwise_cfg=dict(backbone_lr_mult=0.3))
