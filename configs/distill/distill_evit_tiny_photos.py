# The first training stage of mmevit's pretrained weights, on a folder of images.
# `mmevit distill` adapts this config to its flags, the device and the number of images.
_base_ = 'distill_evit_tiny_folder.py'

train_dataloader = val_dataloader = dict(dataset=dict(data_root='data/photos'))
