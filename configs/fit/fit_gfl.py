# `fit --detector gfl`, on a bare backbone.
_base_ = ['../_base_/gfl_light.py', '../_base_/fit.py']

model = dict(backbone=dict(max_keys=300))

# Adam's updates add up over a layer's inputs, so a light head takes a higher learning rate.
optim_wrapper = dict(optimizer=dict(lr=1e-3), paramwise_cfg=dict(backbone_lr_mult=0.3))
