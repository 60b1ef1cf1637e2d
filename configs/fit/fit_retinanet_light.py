# `fit --detector retinanet --light`.
_base_ = 'fit_retinanet.py'

model = dict(
    neck=dict(out_channels=96), bbox_head=dict(in_channels=96, feat_channels=96, stacked_convs=2)
)

# Adam's updates add up over a layer's inputs, so a light head takes a higher learning rate.
optim_wrapper = dict(optimizer=dict(lr=1e-3), paramwise_cfg=dict(backbone_lr_mult=0.3))
