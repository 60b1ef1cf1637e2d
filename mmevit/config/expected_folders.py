"""The folder layout of each dataset that the configs read, and where to get it."""

import os
from typing import NamedTuple

from mmengine.config import ConfigDict


class ExpectedFolder(NamedTuple):
    entries: tuple[str, ...]
    source: str
    needed: tuple[str, ...] = ()  # what the dataset opens though the config does not name it


CIFAR_SOURCE = 'Unpack the Python version from https://www.cs.toronto.edu/~kriz/cifar.html.'
LAYOUTS = {
    'COCO': ExpectedFolder(
        (
            'annotations/instances_train2017.json',
            'annotations/instances_val2017.json',
            'train2017/*.jpg',
            'val2017/*.jpg',
        ),
        'To get COCO 2017, unzip train2017.zip, val2017.zip and annotations_trainval2017.zip from\n'
        'https://cocodataset.org/#download into one folder.',
    ),
    'ADE20KDataset': ExpectedFolder(
        ('images/{training,validation}/*.jpg', 'annotations/{training,validation}/*.png'),
        'Unzip ADEChallengeData2016.zip from http://sceneparsing.csail.mit.edu.',
    ),
    'ImageNet': ExpectedFolder(
        ('train/WNID/*.JPEG', 'val/WNID/*.JPEG, or val/*.JPEG with meta/val.txt'),
        'Get ILSVRC 2012 from https://image-net.org.',
    ),
    'CustomDataset': ExpectedFolder(
        ('train/CLASS/*.jpg', 'val/CLASS/*.jpg'), 'Both splits need the same class folders.'
    ),
    'CIFAR10': ExpectedFolder(('cifar-10-batches-py/',), CIFAR_SOURCE, ('cifar-10-batches-py',)),
    'CIFAR100': ExpectedFolder(('cifar-100-python/',), CIFAR_SOURCE, ('cifar-100-python',)),
    'Flowers102': ExpectedFolder(
        ('jpg/*.jpg', 'imagelabels.mat', 'setid.mat'),
        'Get them from https://www.robots.ox.ac.uk/~vgg/data/flowers/102.',
        ('jpg', 'imagelabels.mat', 'setid.mat'),
    ),
    'OxfordIIITPet': ExpectedFolder(
        ('images/*.jpg', 'annotations/trainval.txt', 'annotations/test.txt'),
        'Get them from https://www.robots.ox.ac.uk/~vgg/data/pets.',
        ('images', 'annotations'),
    ),
    'StanfordCars': ExpectedFolder(
        ('car_ims/*.jpg', 'cars_annos.mat'),
        "mmpretrain's StanfordCars also takes the layout with cars_train/, cars_test/ and devkit/.",
    ),
    'EViTINaturalist': ExpectedFolder(
        ('trainYEAR.json', 'valYEAR.json', 'train_valYEAR/GROUP/CLASS/*.jpg'),
        'Get them from https://github.com/visipedia/inat_comp.',
    ),
}
LAYOUTS['EViTFolderDataset'] = LAYOUTS['CustomDataset']


def needed_paths(dataset: ConfigDict) -> tuple[str, ...]:
    if dataset.get('type') == 'ImageNet' and not dataset.get('data_prefix'):
        return (dataset.get('split', ''),)
    layout = LAYOUTS.get(dataset.get('type'))
    return layout.needed if layout and not dataset.get('data_prefix') else ()


def folder_help(dataset: ConfigDict) -> str:
    is_coco = (dataset.get('ann_file') or '').endswith('2017.json')
    if not (layout := LAYOUTS.get('COCO' if is_coco else dataset.get('type'))):
        return ''
    root = os.path.normpath(dataset.get('data_root') or '.')
    entries = ''.join(f'    {entry}\n' for entry in layout.entries)
    return f'The expected layout is:\n  {root}/\n{entries}{layout.source}\n'
