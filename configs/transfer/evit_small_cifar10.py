_base_ = '../_base_/transfer_small.py'

model = dict(head=dict(num_classes=10))
data_preprocessor = dict(to_rgb=False)  # CIFAR comes decoded, in RGB: no loading step either
dataset = dict(type='CIFAR10', data_root='data/cifar10', download=False)
train_dataloader = dict(dataset=dict(dataset, split='train', pipeline=_base_.train_pipeline[1:]))
val_dataloader = test_dataloader = dict(
    dataset=dict(dataset, split='test', pipeline=_base_.test_pipeline[1:])
)
