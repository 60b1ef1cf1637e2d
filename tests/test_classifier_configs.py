"""Every classification config trains and validates on a miniature of its dataset's layout."""

import json
import pickle
from dataclasses import asdict

import cv2
import numpy as np
import pytest
import scipy.io
import torch
from mmengine.hooks import Hook
from mmpretrain.datasets import CIFAR10, CIFAR100

import mmevit
from mmevit.config.building import build_model
from mmevit.config.loading import load_config
from mmevit.config.locations import set_data_root
from mmevit.engine.datasets.inaturalist import EViTINaturalist
from mmevit.models.variants import VARIANTS
from mmevit.toolkit.train.runs import open_runner
from mmevit.utils.errors import InputError
from tests.helpers import CONFIGS, MINI

CLASSIFIERS = [p for p in sorted(CONFIGS.glob('*/evit*.py')) if not p.stem.endswith('_coco')]


def write_images(root, names, side=32):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        noise = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
        (root / name).write_bytes(cv2.imencode('.jpg', noise)[1].tobytes())


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def imagenet(root, count):
    for split, names in (('train', ['n01/a.JPEG', 'n02/b.JPEG']), ('val', ['a.JPEG', 'b.JPEG'])):
        write_images(root / split, names)
        write(root / f'meta/{split}.txt', f'{names[0]} 0\n{names[1]} {count - 1}\n')


def folder(root, count):
    write_images(root, [f'{split}/{i}/a.jpg' for split in ('train', 'val') for i in range(count)])


def cars(root, count):
    names = [f'car_ims/{i:06}.jpg' for i in range(4)]
    write_images(root, names)
    fields = [(name, object) for name in ('relative_im_path', 'class', 'test')]
    rows = list(zip(names, [1, count, 1, count], [0, 0, 1, 1], strict=True))
    scipy.io.savemat(root / 'cars_annos.mat', dict(annotations=np.array([rows], fields)))


def flowers(root, count):
    write_images(root, [f'jpg/image_{i:05}.jpg' for i in (1, 2, 3, 4)])
    scipy.io.savemat(root / 'imagelabels.mat', dict(labels=[1, count, 1, count]))
    scipy.io.savemat(root / 'setid.mat', dict(trnid=[1, 2], valid=[1, 2], tstid=[3, 4]))


def pets(root, count):
    write_images(root, ['images/Abyssinian_1.jpg', 'images/yorkshire_terrier_1.jpg'])
    for split in ('trainval', 'test'):
        lines = f'Abyssinian_1 1 1 1\nyorkshire_terrier_1 {count} 2 25\n'
        write(root / f'annotations/{split}.txt', lines)


def inaturalist(root, count):
    year = {8142: 2018, 1010: 2019}[count]
    names = [f'train_val{year}/Aves/{i}/a.jpg' for i in (0, count - 1)]
    write_images(root, names)
    content = dict(
        images=[dict(id=7, file_name=names[0]), dict(id=3, file_name=names[1])],
        annotations=[dict(image_id=3, category_id=count - 1), dict(image_id=7, category_id=0)],
        categories=[dict(id=i, name=f'species {i}') for i in reversed(range(count))],
    )
    for split in ('train', 'val'):
        write(root / f'{split}{year}.json', json.dumps(content))


def cifar(root, count):
    kind, key = {10: (CIFAR10, 'labels'), 100: (CIFAR100, 'fine_labels')}[count]
    (root / kind.base_folder).mkdir()
    batch = {'data': np.full((2, 3072), 90, np.uint8), key: [0, count - 1]}
    for name, _ in kind.train_list + kind.test_list:
        (root / kind.base_folder / name).write_bytes(pickle.dumps(batch))


MINIATURES = dict(
    ImageNet=imagenet,
    EViTFolderDataset=folder,
    StanfordCars=cars,
    Flowers102=flowers,
    OxfordIIITPet=pets,
    EViTINaturalist=inaturalist,
    CIFAR10=cifar,
    CIFAR100=cifar,
)


def scaled_down(path):
    cfg = load_config(str(path), {'train_cfg.max_epochs': 1, 'work_dir': 'run'})
    cfg.model.backbone.arch = MINI
    cfg.model.neck.in_channels = MINI['widths'][-1]
    if cfg.model.neck.type == 'EViT2024Neck':
        cfg.model.head.in_channels = MINI['widths'][-1]
    for scheduler in cfg.param_scheduler:
        scheduler.setdefault('end', 300)
    cfg.train_dataloader.num_workers = cfg.val_dataloader.num_workers = 0
    return cfg


class AnswerFirstClass(Hook):
    """The accuracy is then known: the fraction of the first class among the images."""

    def before_val_iter(self, runner, batch_idx, data_batch=None):
        runner.model.head.fc.bias.data[0] = 1e6


@pytest.mark.parametrize('path', CLASSIFIERS, ids=lambda path: path.stem)
def test_trains_and_validates(path, tmp_path, monkeypatch):
    monkeypatch.setattr('mmpretrain.datasets.cifar.check_md5', lambda *args: True)
    cfg = scaled_down(path)
    MINIATURES[cfg.train_dataloader.dataset.type](tmp_path, cfg.model.head.num_classes)
    set_data_root(cfg, str(tmp_path))
    with open_runner(cfg) as runner:
        before = runner.model.backbone.stem.conv1.weight.clone()
        runner.register_hook(AnswerFirstClass())
        runner.train()
    assert not torch.equal(runner.model.backbone.stem.conv1.weight, before)
    accuracy = runner.message_hub.get_scalar('val/accuracy/top1').current()
    assert accuracy == pytest.approx(100 / len(runner.val_dataloader.dataset))  # one image


@pytest.mark.parametrize('path', CLASSIFIERS, ids=lambda path: path.stem)
def test_widths_and_sizes_agree(path):
    cfg = load_config(str(path))
    backbone, variant = cfg.model.backbone, cfg.model.backbone.arch
    backbone.arch = asdict(VARIANTS[backbone.type][variant]) | {'depths': [1] * 4}  # for speed
    with torch.device('meta'):
        logits = build_model(cfg)(torch.empty(1, 3, 32, 32))
    assert logits.shape == (1, cfg.model.head.num_classes)
    if path.parent.name != 'demo':
        sizes = dict(tiny=160, small=192, base=224, large=256)
        at_224 = '2024' in path.stem or '224' in path.stem
        size = 224 if at_224 else sizes[variant]
        assert cfg.train_dataloader.dataset.pipeline[-5].scale == size
        for loader in (cfg.val_dataloader, cfg.test_dataloader):
            resize, crop = loader.dataset.pipeline[-3:-1]
            assert (resize.scale, crop.crop_size) == (int(size / 0.875), size)


@pytest.mark.parametrize('name', ['imagenet/evit_tiny_in1k', 'transfer/evit_small_cifar10'])
def test_missing_data_shows_the_layout(name, tmp_path):
    cfg = scaled_down(CONFIGS / f'{name}.py')
    set_data_root(cfg, str(tmp_path))
    with pytest.raises(InputError, match=r'layout is(.|\n)*https://'):
        mmevit.train(cfg)


def test_a_folder_must_fit_the_head_and_its_other_split(tmp_path):
    cfg = scaled_down(CONFIGS / 'transfer/evit_small_folder.py')
    set_data_root(cfg, str(tmp_path))
    folder(tmp_path, 3)
    with pytest.raises(InputError, match=r'--cfg-options model\.head\.num_classes=3'):
        mmevit.train(cfg)
    cfg.model.head.num_classes = 3
    (tmp_path / 'val/0').rename(tmp_path / 'val/cat')
    with pytest.raises(InputError, match='only one has 0, cat'):
        mmevit.train(cfg)


def test_inaturalist_pairs_by_id(tmp_path):
    inaturalist(tmp_path, 1010)
    dataset = EViTINaturalist(ann_file='val2019.json', data_root=str(tmp_path))
    samples = [dataset.get_data_info(i) for i in range(2)]
    assert [(s['img_path'].split('/')[-2], s['gt_label']) for s in samples] == [
        ('1009', 1009),
        ('0', 0),
    ]
    assert dataset.CLASSES[5] == 'species 5'
    write(tmp_path / 'test2019.json', '{"images": []}')
    with pytest.raises(InputError, match=r'test2019\.json is not a labelled'):
        EViTINaturalist(ann_file='test2019.json', data_root=str(tmp_path))
