# Table 6: Convolutional Spatial Reduction in place of TIF.
_base_ = '../imagenet/evit_base_in1k.py'

model = dict(backbone=dict(reduction='csr'))
