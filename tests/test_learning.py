"""Models must learn: generated shapes in seconds, and real images in minutes."""

import json
import re

import pytest

import mmevit
from mmevit.checkpoints.files import load_from_local
from tests.segmenters import as_ade20k, segmenter_config


@pytest.mark.compiled
@pytest.mark.parametrize(
    ('detector', 'least'),
    [
        ('retinanet', {'bbox_mAP': 0.6}),
        ('mask_rcnn', {'bbox_mAP': 0.3, 'bbox_mAP_50': 0.45, 'segm_mAP': 0.2, 'segm_mAP_50': 0.4}),
    ],
)
def test_a_detector_learns_the_shapes(trained, shapes, detector, least):
    metrics = mmevit.test(*trained(detector), data_root=shapes)
    for name, floor in least.items():
        assert metrics[f'coco/{name}'] >= floor, metrics


@pytest.mark.parametrize('detector', ['retinanet', 'mask_rcnn'])
def test_the_backbone_learns_and_not_only_the_head(trained, detector):
    """Adam keeps a running mean of each parameter's squared gradient."""
    checkpoint = load_from_local(str(trained(detector)[1]))
    moments = [state['exp_avg_sq'] for state in checkpoint['optimizer']['state'].values()]
    model = mmevit.load(trained(detector)[1]).model
    assert len(moments) == len(list(model.parameters()))
    assert sum(bool(moment.any()) for moment in moments) > 0.9 * len(moments)


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_mask_rcnn_overfits_eight_coco_images(cli, shared, tmp_path):
    root = shared / 'data/coco_sample'
    coco = json.loads((root / 'annotations/instances_train2017.json').read_text())
    crowded = sorted({a['image_id'] for a in coco['annotations'] if a['iscrowd']})
    others = sorted({a['image_id'] for a in coco['annotations']} - set(crowded))
    chosen = crowded[:2] + others[:6]
    coco['images'] = [image for image in coco['images'] if image['id'] in chosen]
    coco['annotations'] = [a for a in coco['annotations'] if a['image_id'] in chosen]
    (tmp_path / 'eight.json').write_text(json.dumps(coco))

    data = ['--train', 'eight.json', '--val', 'eight.json', '--images', root / 'train2017']
    recipe = ['--detector', 'mask_rcnn', '--light', '--size', 320, 256, '--epochs', 100]
    cli('new-config', *data, *recipe, '--out', 'light.py')
    small = """
_base_ = 'light.py'
widths = [16, 32, 64, 96]
arch = dict(_delete_=True, stem_widths=[12] * 3, widths=widths, depths=[1] * 4, expansion=2)
narrow = dict(in_channels=48)
model = dict(
    backbone=dict(arch=arch, drop_path_rate=0.0),
    neck=dict(in_channels=widths, out_channels=48),
    rpn_head=dict(narrow, feat_channels=48),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=48), bbox_head=narrow,
        mask_roi_extractor=dict(out_channels=48), mask_head=dict(narrow, conv_out_channels=48),
    ),
)
load, resize, labels, pack = _base_.val_dataloader.dataset.pipeline
train_dataloader = dict(
    batch_size=1, num_workers=0, persistent_workers=False,
    dataset=dict(ann_file=EIGHT, pipeline=[load, labels, resize, pack]),
)
# new-config has held one image out, but overfitting is scored on the training images.
val_dataloader = dict(dataset=dict(ann_file=EIGHT))
val_evaluator = dict(ann_file=EIGHT)
train_cfg = dict(max_epochs=100, val_interval=50)
optim_wrapper = dict(optimizer=dict(lr=1e-3))
default_hooks = dict(checkpoint=dict(interval=50))
randomness = dict(seed=0)
"""
    (tmp_path / 'small.py').write_text(small.replace('EIGHT', repr(str(tmp_path / 'eight.json'))))
    out = cli('train', 'small.py')
    box, mask = (
        float(re.findall(rf'{kind}_mAP_50: ([\d.]+)', out)[-1]) for kind in ('bbox', 'segm')
    )
    print(f'box AP50 {box}, mask AP50 {mask}')
    assert min(box, mask) >= 0.5


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_upernet_overfits_eight_coco_images(shared, tmp_path):
    pytest.importorskip('mmseg')
    # Those with 2% of the pixels or more. The others are a cell or two at this size.
    classes = ['person', 'elephant', 'dining table', 'teddy bear']
    as_ade20k(shared / 'data/coco_sample', tmp_path, classes)
    arch = dict(stem_widths=[12] * 3, widths=[16, 32, 48, 64], depths=[1] * 4, expansion=2)
    options = {
        'train_cfg.max_iters': 300,
        'train_dataloader.batch_size': 8,
        'optim_wrapper.optimizer.lr': 3e-3,
        'optim_wrapper.clip_grad': dict(max_norm=1),
        'param_scheduler.0.end': 20,
        'model.backbone.drop_path_rate': 0.0,
    }
    cfg = segmenter_config('upernet_evit_small_160k_ade20k', classes, 64, 32, arch, **options)
    load, resize, labels, pack = cfg.val_dataloader.dataset.pipeline
    resize.update(scale=(64, 64), keep_ratio=False)
    eight = dict(indices=8, data_prefix=cfg.train_dataloader.dataset.data_prefix)
    cfg.train_dataloader.dataset.update(eight, pipeline=[load, labels, resize, pack])
    cfg.val_dataloader.dataset.update(eight)
    metrics = mmevit.train(cfg, data_root=tmp_path).metrics
    print(f'mIoU {metrics["mIoU"]}, pixel accuracy {metrics["aAcc"]}')
    assert metrics['mIoU'] >= 70
