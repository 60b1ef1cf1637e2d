_base_ = 'evit_base_inat2018.py'

model = dict(head=dict(num_classes=1010))
dataset = dict(data_root='data/inat2019')
train_dataloader = dict(dataset=dict(dataset, ann_file='train2019.json'))
val_dataloader = test_dataloader = dict(dataset=dict(dataset, ann_file='val2019.json'))
