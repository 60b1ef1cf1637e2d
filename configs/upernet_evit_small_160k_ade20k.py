# UPerNet with EViT-Small on ADE20K, for a batch of 16. It needs the extra `seg`.
# This recipe is mmevit's own: the paper has no such result, and its mIoU is unmeasured.
_base_ = ['mmseg::_base_/models/upernet_r50.py', '_base_/ade20k.py']

model = dict(
    data_preprocessor=dict(size=(512, 512)),
    pretrained=None,
    backbone=dict(_delete_=True, type='EViT', arch='small', drop_path_rate=0.2, pretrained='auto'),
    decode_head=dict(in_channels=[56, 112, 224, 448], num_classes=150),
    auxiliary_head=dict(in_channels=224, num_classes=150),
)
