_base_ = 'evit_base_cifar10.py'

model = dict(head=dict(num_classes=100))
dataset = dict(type='CIFAR100', data_root='data/cifar100')
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dataset)
