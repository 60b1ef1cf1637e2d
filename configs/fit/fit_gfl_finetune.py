# The default of `fit`: a GFL that is fine-tuned from `evit-tiny-coco`, or from an earlier model.
_base_ = 'fit_gfl_pretrained.py'

# With --masks, the mask head is new while the rest is pretrained.
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(mask_head=dict(lr_mult=3.0))))
