# The first leg of the weights that come with mmevit, on a folder of photographs.
# `mmevit distill` adapts this config to its flags, the device and the number of images.
_base_ = 'distill_evit_tiny_folder.py'

train_dataloader = val_dataloader = dict(dataset=dict(data_root='data/photos'))
