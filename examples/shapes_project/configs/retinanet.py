# mmevit's RetinaNet on this project's data. This form of `_base_` works under any train.py.
# The base starts EViT-Tiny from the weights that come with mmevit, and normalizes as they expect.
_base_ = __import__('mmevit').config_path('retinanet_evit_tiny_fpn_1x_coco.py')

data_root = 'shapes/data/'
metainfo = dict(classes=('circle', 'star'))  # two of the four shapes
model = dict(
    neck=dict(out_channels=64),
    bbox_head=dict(
        num_classes=2,
        in_channels=64,
        feat_channels=64,
        stacked_convs=1,
        anchor_generator=dict(octave_base_scale=3),
    ),
)

_base_.train_pipeline[2].scale = _base_.test_pipeline[1].scale = (128, 128)
dataset = dict(data_root=data_root, metainfo=metainfo)
loader = dict(batch_size=4, num_workers=0, persistent_workers=False)
train_dataloader = dict(loader, dataset=dict(dataset, pipeline=_base_.train_pipeline, indices=160))
val_dataloader = test_dataloader = dict(
    loader, dataset=dict(dataset, pipeline=_base_.test_pipeline)
)
val_evaluator = test_evaluator = dict(ann_file=data_root + 'annotations/instances_val2017.json')

train_cfg = dict(max_epochs=1)
optim_wrapper = dict(optimizer=dict(lr=5e-4))
param_scheduler = [dict(type='LinearLR', start_factor=0.01, by_epoch=False, end=10)]
