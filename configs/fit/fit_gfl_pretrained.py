# A GFL whose neck and head are pretrained. The folders of mmevit 0.2 inherit this file itself.
_base_ = 'fit_gfl.py'

# All else is learnt already, and would wait for the layer that tells the new classes apart.
class_layer = dict(lr_mult=20.0, decay_mult=0.0)
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(gfl_cls=class_layer)))
