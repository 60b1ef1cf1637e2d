# Fine-tuning EViT-Base at 224 (Table 5). Give it trained weights with --pretrained.
# The paper states no recipe for this: the one below is mmevit's own choice.
_base_ = '../imagenet/evit_base_in1k.py'

model = dict(backbone=dict(drop_path_rate=0.1), train_cfg=None)  # no Mixup or CutMix
data_preprocessor = dict(num_classes=None)

train_dataloader = dict(batch_size=64)
_base_.train_dataloader.dataset.pop('split')  # each dataset names its splits in its own way
_base_.val_dataloader.dataset.pop('split')
_base_.test_dataloader.dataset.pop('split')

train_cfg = dict(max_epochs=100)
optim_wrapper = dict(optimizer=dict(lr=1e-4))
param_scheduler = [
    dict(type='LinearLR', start_factor=0.01, end=5, convert_to_iter_based=True),
    dict(type='CosineAnnealingLR', eta_min=1e-6, convert_to_iter_based=True),
]
auto_scale_lr = dict(base_batch_size=64)
