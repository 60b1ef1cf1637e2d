# Fine-tunes a GFL with AdamW alone, for a torch without Muon and for the folders of mmevit 0.2.
_base_ = 'fit_gfl.py'

# All else is pretrained, and would wait for the layer that tells the new classes apart.
class_layer = dict(lr_mult=20.0, decay_mult=0.0)
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(gfl_cls=class_layer)))
