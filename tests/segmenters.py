"""Miniatures of the ADE20K configs, and label maps made from COCO files."""

import shutil
from pathlib import Path

import numpy as np
from PIL import Image
from pycocotools.coco import COCO

from mmevit.config.loading import load_config
from tests.helpers import MINI


def as_ade20k(coco_root, out, classes):
    """0 is unlabelled, 1 the background, and the given classes follow. Others are background."""
    for split, folder in (('train', 'training'), ('val', 'validation')):
        coco = COCO(coco_root / f'annotations/instances_{split}2017.json')
        for kind in ('images', 'annotations'):
            Path(out, kind, folder).mkdir(parents=True)
        for image in coco.imgs.values():
            values = np.ones((image['height'], image['width']), np.uint8)
            for annotation in coco.imgToAnns[image['id']]:
                if (name := coco.cats[annotation['category_id']]['name']) in classes:
                    values[coco.annToMask(annotation) > 0] = classes.index(name) + 2
            name = Path(image['file_name'])
            shutil.copy(coco_root / f'{split}2017' / name, Path(out, 'images', folder))
            Image.fromarray(values).save(Path(out, 'annotations', folder, f'{name.stem}.png'))


def segmenter_config(name, classes, side=64, width=8, arch=MINI, **options):
    cfg = load_config(name)
    model, widths = cfg.model, arch['widths']
    model.backbone.arch = arch
    model.data_preprocessor.size = (side, side)
    model.decode_head.update(channels=width, num_classes=len(classes) + 1)
    if 'neck' in model:
        model.neck.update(in_channels=widths, out_channels=width)
        model.decode_head.in_channels = [width] * 4
    else:
        model.decode_head.in_channels = widths
        model.auxiliary_head.update(
            in_channels=widths[2], channels=width, num_classes=len(classes) + 1
        )
    for loader in (cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader):
        loader.update(num_workers=0, persistent_workers=False)
        metainfo = dict(classes=('background', *classes))
        loader.dataset.update(type='BaseSegDataset', metainfo=metainfo, reduce_zero_label=True)
        for step in loader.dataset.pipeline:
            sizes = {'scale': (4 * side, side), 'crop_size': (side, side)}
            step.update({key: size for key, size in sizes.items() if key in step})
    small = {'train_cfg.max_iters': 4, 'randomness': dict(seed=0), 'tensorboard': False}
    cfg.merge_from_dict(small | options)
    return cfg
