"""The weights that come with mmevit."""

from contextlib import ExitStack
from pathlib import Path

import mmpretrain
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from mmengine.registry import DefaultScope

import mmevit
from mmevit import EViT, EViT2024, InputError
from mmevit.checkpoints import pretrained
from mmevit.checkpoints.weights import read_weights
from mmevit.config.loading import load_config
from mmevit.models import zoo
from mmevit.models.attention import split_heads
from tests.helpers import MINI, assert_same_tensors, photographs


@pytest.fixture(scope='module')
def tiny():
    return EViT('tiny', pretrained=True).eval()


@pytest.fixture(scope='module', params=['tiny', 'small'])
def trained_backbone(request):
    return EViT(request.param, pretrained=True).eval()


@pytest.mark.compiled
@pytest.mark.parametrize('name', ['mmevit::evit-tiny', 'evit-tiny', 'EViT-Tiny'])
def test_a_name_works_where_a_file_does(tiny, name):
    model = EViT('tiny', init_cfg=dict(type='Pretrained', checkpoint=name))
    model.init_weights()
    assert_same_tensors(model.state_dict(), tiny.state_dict())
    assert pretrained.locate(name) == 'mmevit::evit-tiny'
    stored = read_weights(name).state['backbone.stem.conv1.weight']
    assert torch.equal(tiny.stem.conv1.weight, stored.float())


@pytest.mark.parametrize(('name', 'most_bytes'), [('evit-tiny', 28e6), ('evit-small', 50e6)])
def test_the_file_is_small_and_says_how_it_was_made(name, most_bytes):
    assert zoo.pretrained_files()[name].stat().st_size < most_bytes
    made = read_weights(name).meta['mmevit']['distillation']
    assert made['teacher'] == 'facebook/dinov2-small'
    card, views = (zoo.FOLDER / 'README.md').read_text(encoding='utf-8'), 0
    while made:  # each stage, from the last
        assert '--samples {samples} --size {size} --teacher {teacher}'.format(**made) in card
        views, made = views + made['samples'], made.get('after')
    assert f'{views:,} views' in card


def test_mmpretrain_extracts_features_and_reports_no_mismatch(tiny, capsys):
    bgr = np.random.default_rng(0).integers(0, 256, (256, 300, 3), np.uint8)
    with DefaultScope.overwrite_default_scope('mmdet'):  # as in an mmdet project
        (maps,) = mmpretrain.FeatureExtractor('evit-tiny', pretrained=True, device='cpu')(bgr)
    assert 'do not match' not in capsys.readouterr().out
    crop = (bgr[16:240, 38:262, ::-1] - zoo.MEAN) / zoo.STD
    expected = tiny(torch.from_numpy(crop).float().permute(2, 0, 1)[None])
    torch.testing.assert_close(maps[-1], expected[-1][0], atol=1e-3, rtol=0)


def test_mmdets_inferencer_opens_the_detector(shapes, capsys):
    from mmdet.apis import DetInferencer

    image = str(shapes / 'val2017/val_0001.jpg')
    inferencer = DetInferencer(weights='mmevit::evit-tiny-coco', device='cpu', show_progress=False)
    (found,) = inferencer(image, out_dir='drawn')['predictions']
    assert 'do not match' not in capsys.readouterr().out
    assert Path('drawn/vis/val_0001.jpg').exists()
    expected = mmevit.load('evit-tiny-coco', device='cpu')(image, score_thr=0)
    assert found['labels'][:3] == expected.labels[:3].tolist() != []
    assert found['scores'][:3] == pytest.approx(expected.scores[:3], abs=1e-4)


def test_a_file_of_that_name_comes_first(tmp_path):
    torch.save(EViT(MINI).state_dict(), 'evit-tiny')
    assert pretrained.locate('evit-tiny') == str(tmp_path / 'evit-tiny')
    assert len(read_weights('evit-tiny').state['backbone.stem.conv1.weight']) == 4


@pytest.mark.parametrize(
    ('build', 'subject'),
    [
        (lambda: EViT('base', out_indices=0, pretrained=True), 'EViT-Base'),
        (lambda: EViT2024('tiny', out_indices=0, pretrained=True), 'EViT2024-Tiny'),
        (lambda: EViT(MINI, pretrained=True), 'an EViT of these sizes'),
        (lambda: EViT('tiny', connection='cascade', pretrained=True), 'EViT-Tiny with these .*'),
        (lambda: read_weights('mmevit::evit-base'), 'evit-base'),
        (lambda: pretrained.locate('evit-large'), 'evit-large'),
    ],
)
def test_a_variant_without_weights_lists_those_with_them(build, subject):
    message = f'no weights for {subject}. It has them for: evit-tiny, evit-small'
    with pytest.raises(InputError, match=message):
        build()


@pytest.mark.parametrize('detector', ['retinanet', 'mask_rcnn'])
def test_table_3_starts_from_them_where_they_fit(detector):
    def start(variant, **changes):
        options = load_config(f'{detector}_evit_{variant}_fpn_1x_coco').model.backbone
        del options['type']
        return EViT(**{**options, 'out_indices': 0, **changes}).pretrained_file

    assert start('tiny') == 'mmevit::evit-tiny'
    assert start('tiny', init_cfg=dict(type='Pretrained', checkpoint='own.pth')) == 'own.pth'
    assert start('tiny', in_channels=1) == 'mmevit::evit-tiny'
    assert start('tiny', connection='cascade') is None
    assert start('small') == 'mmevit::evit-small'
    assert start('base') is None


@torch.no_grad()
def test_the_deep_fovea_is_neither_idle_nor_frozen(trained_backbone, shared):
    dfas = [block.bfsa.dfa for stage in trained_backbone.stages for block in stage.blocks]
    seen, deep = {}, []
    with ExitStack() as hooks:
        for layer in (layer for dfa in dfas for layer in (dfa.q, dfa.k)):
            hooks.enter_context(layer.register_forward_hook(lambda m, _, y: seen.update({m: y})))
        trained_backbone(photographs(shared / 'data/raccoon/val', 4))
    for dfa in dfas:
        q, k = (split_heads(seen[layer], dfa.heads) for layer in (dfa.q, dfa.k))
        deep.append((q @ k.mT * q.shape[-1] ** -0.5).std(-1, correction=0).mean())
    assert 0.05 < min(deep) < max(deep) < 8


@torch.no_grad()
def test_they_know_an_image_in_other_colors(trained_backbone, shared):
    images = photographs(shared / 'data/coco_sample/val2017', 16)

    def recognized(model):
        plain, altered = (model(x)[2].mean((2, 3)) for x in (images, images.flip(1, 3) * 0.6))
        plain, altered = (F.normalize(x - x.mean(0)) for x in (plain, altered))
        return int(((altered @ plain.T).argmax(1) == torch.arange(16)).sum())

    assert recognized(trained_backbone) >= 14 > recognized(EViT('tiny').eval())
