# Distil DINOv2 into EViT-Tiny with Muon, on a folder of photographs. This is the first leg of the
# weights that come with mmevit. `mmevit distill` adapts it to its flags, the device and the data.
_base_ = 'distill_evit_tiny_folder.py'

model = dict(hint_weight=0.5)

train_dataloader = dict(batch_size=64, dataset=dict(data_root='data/photos', samples=5120))
val_dataloader = dict(dataset=dict(data_root='data/photos'))

optim_wrapper = dict(optimizer=dict(_delete_=True, type='EViTMuon', lr=3e-3, weight_decay=0.05))
param_scheduler = [
    dict(type='LinearLR', start_factor=0.01, by_epoch=False, end=40),
    dict(type='CosineAnnealingLR', convert_to_iter_based=True),
]
custom_hooks = [dict(type='EViTFeaturePreviewHook')]
