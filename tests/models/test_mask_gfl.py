"""The pretrained GFL with a mask head."""

import numpy as np
import pytest
import torch
from mmdet.structures import DetDataSample
from mmdet.structures.mask import BitmapMasks
from mmengine.structures import InstanceData
from PIL import Image

import mmevit
from mmevit import InputError
from mmevit.checkpoints.stored_config import stored_config
from mmevit.checkpoints.weights import load_model, read_weights
from mmevit.config.building import build_model
from mmevit.engine import large_masks
from tests.helpers import MINI

BOX = (20, 12, 52, 44)
TRIANGLE = np.pad(np.tri(32, dtype=np.uint8), ((12, 20), (20, 44)))  # in BOX, of a 96x64 image


def config(width=96):
    """The pretrained detector's config, with a mask head."""
    weights = read_weights('evit-tiny-coco')
    cfg = stored_config(weights.meta, weights.name)
    cfg.model.update(
        type='EViTMaskGFL',
        mask_roi_extractor=dict(
            type='GenericRoIExtractor',
            roi_layer=dict(type='RoIAlign', output_size=14, sampling_ratio=0),
            out_channels=width,
            featmap_strides=[8, 16],
        ),
        mask_head=dict(
            type='FCNMaskHead',
            num_convs=1,
            in_channels=width,
            conv_out_channels=16,
            class_agnostic=True,
        ),
        test_cfg=dict(mask_thr_binary=0.5),
    )
    return cfg


def miniature_config():
    cfg = config(16)
    ratios = dict(shallow_ratios=(1,) * 4, deep_ratios=(1,) * 4)  # which are quick to trace
    cfg.model.backbone.update(arch=MINI, out_indices=(1, 2), **ratios)
    cfg.model.neck.update(in_channels=[16, 24], out_channels=16, num_outs=2)
    cfg.model.bbox_head.update(num_classes=2, in_channels=16, feat_channels=16, stacked_convs=1)
    cfg.model.bbox_head.anchor_generator.strides = [8, 16]
    cfg.model.test_cfg.update(nms_pre=20, max_per_img=5)
    cfg.test_dataloader.dataset.pipeline[1].scale = (96, 64)
    return cfg


def batch(*counts):
    """An image for each count, with a white triangle that is labelled so many times."""
    inputs, samples = [], []
    for count in counts:
        meta = dict(img_shape=(64, 96), ori_shape=(64, 96), scale_factor=(1.0, 1.0))
        gt = InstanceData(
            bboxes=torch.tensor([BOX]).float().repeat(count, 1),
            labels=torch.ones(count, dtype=torch.long),
            masks=BitmapMasks([TRIANGLE] * count, 64, 96),
        )
        inputs.append(torch.from_numpy(TRIANGLE * 255 * bool(count)).expand(3, -1, -1))
        samples.append(DetDataSample(metainfo=meta, gt_instances=gt))
    return dict(inputs=inputs, data_samples=samples)


def losses_of(model, data):
    return model.parse_losses(model(**model.data_preprocessor(data, True), mode='loss'))


def image(scale=1):
    return np.kron(TRIANGLE * 255, np.ones((scale, scale), np.uint8))[..., None].repeat(3, 2)


def iou(mask, scale=1):
    truth = image(scale)[..., 0] > 0
    return (mask & truth).sum() / (mask | truth).sum()


@pytest.fixture(scope='module')
def checkpoint(made_once):
    """A miniature that has learned the triangle."""

    def train(folder):
        torch.manual_seed(0)
        cfg = miniature_config()
        model = build_model(cfg).train()
        model.init_weights()
        optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)
        for _ in range(60):
            optimizer.zero_grad()
            losses_of(model, batch(1, 0))[0].backward()
            optimizer.step()
        meta = dict(cfg=cfg.pretty_text, dataset_meta=dict(classes=('other', 'triangle')))
        torch.save(dict(state_dict=model.state_dict(), meta=meta), folder / 'model.pth')

    return made_once('mask_gfl', train) / 'model.pth'


@pytest.mark.compiled
@pytest.mark.parametrize('scale', [1, 3])
def test_it_learns_a_mask_and_predicts_it_in_the_images_pixels(checkpoint, scale):
    best = mmevit.load(checkpoint)(image(scale))[0]
    assert best.names.tolist() == ['triangle']
    assert best.boxes[0] == pytest.approx(np.multiply(BOX, scale), abs=3 * scale)
    assert iou(best.masks[0], scale) > 0.75  # the whole box would give 0.52


def test_the_masks_of_a_large_image_are_pasted_small(checkpoint, monkeypatch):
    monkeypatch.setattr(large_masks, 'LARGE', 10_000)
    model, sizes = mmevit.load(checkpoint), []
    paste = model.model.mask_head.predict_by_feat

    def spy(logits, results, metas, *args, **options):
        sizes.append(metas[0]['ori_shape'])
        return paste(logits, results, metas, *args, **options)

    model.model.mask_head.predict_by_feat = spy
    assert iou(model(image(4))[0].masks[0], 4) > 0.75
    assert sizes == [(64, 96)]


def test_an_image_without_detections_has_no_masks(checkpoint):
    model = mmevit.load(checkpoint).model
    model.bbox_head.test_cfg.score_thr = 0.3
    with torch.no_grad():
        empty, found = (sample.pred_instances for sample in model.test_step(batch(0, 1)))
        (alone,) = (sample.pred_instances for sample in model.test_step(batch(0)))
    assert empty.masks.shape == alone.masks.shape == (0, 64, 96)
    assert iou(found.masks[0].numpy()) > 0.75


@pytest.mark.compiled
@pytest.mark.parametrize('in_bf16', [False, True])
@pytest.mark.parametrize('counts', [(0, 0), (0, 2), (11, 1)])
def test_every_parameter_gets_a_finite_gradient(counts, in_bf16):
    model, crops = build_model(miniature_config()).train(), []
    model.init_weights()
    model.mask_head.register_forward_pre_hook(lambda _, inputs: crops.append(len(inputs[0])))
    with torch.autocast('cpu', enabled=in_bf16):
        loss, logged = losses_of(model, batch(*counts))
    loss.backward()
    assert crops == [sum(min(count, model.masks_per_img) for count in counts)]
    assert logged['loss_mask'].item() == pytest.approx(np.log(2) * any(counts), abs=0.05)
    assert all(p.grad is not None and p.grad.isfinite().all() for p in model.parameters())


def test_the_pretrained_detector_fills_all_but_the_mask_head(capsys):
    model, weights = build_model(config()), read_weights('evit-tiny-coco')
    with pytest.raises(InputError, match='missing: mask_head'):
        load_model(model, *weights)
    load_model(model, *weights, new_classes=True)
    assert 'Randomly initialized: mask_head.' in capsys.readouterr().out
    for key, value in model.state_dict().items():
        assert key.startswith('mask_head.') or torch.equal(value, weights.state[key].to(value))


@pytest.mark.integration
def test_the_exported_file_gives_the_same_masks(cli, checkpoint):
    pytest.importorskip('onnxruntime')
    assert 'predicts masks' in cli('export', checkpoint, '--out=a.onnx', '--form=tensors', status=1)
    cli('export', checkpoint, '--out', 'a.onnx')
    ours, theirs = mmevit.load('a.onnx'), mmevit.load(checkpoint)
    for size in [(96, 64), (301, 190)]:
        rgb = np.asarray(Image.fromarray(image()).resize(size))
        found, expected = ours(rgb), theirs(rgb)
        assert found.names.tolist() == expected.names.tolist() != []
        assert found.boxes == pytest.approx(expected.boxes, abs=0.5)
        assert (found.masks != expected.masks).sum() < 0.01 * expected.masks.sum()
