# The default of `fit`: a GFL that is fine-tuned from `evit-tiny-coco`, or from an earlier model.
_base_ = 'fit_gfl.py'

# Muon trains the convolutions of the neck and the heads, which then learn new classes in far fewer
# steps. On the backbone's large matrices it would be too slow, so all else has AdamW.
optim_wrapper = dict(
    optimizer=dict(type='EViTMuon', matrices=False),
    paramwise_cfg=dict(
        custom_keys={
            '.conv.weight': dict(kernels=True, lr_mult=3.0),
            # The classification layer is new, and all else would wait for it.
            'gfl_cls.weight': dict(kernels=True, lr_mult=20.0, decay_mult=0.0),
            'gfl_cls.bias': dict(lr_mult=5.0, decay_mult=0.0),
        }
    ),
)

# The learning rate stays high for longer than under a cosine.
warm_up_fraction = 0.05
param_scheduler = [
    dict(type='LinearLR', start_factor=0.001, by_epoch=False, end=500),
    dict(type='PolyLR', power=0.7, by_epoch=False),
]
