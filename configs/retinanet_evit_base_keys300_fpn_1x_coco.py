# RetinaNet with EViT-Base and at most 300 keys, so that its cost grows with the pixels.
# The bound is mmevit's own: this is not the paper's network, and its AP on COCO is unmeasured.
_base_ = 'retinanet_evit_base_fpn_1x_coco.py'

model = dict(backbone=dict(max_keys=300))
