"""Checkpoints of every released format open whole, and compute what they did.

Each fixture was saved by `train`, `publish` or `distill`; its paths were made relative, and
`outputs` added.
"""

import os
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import mmevit
from mmevit.checkpoints.files import load_from_local
from mmevit.checkpoints.stored_config import stored_config
from mmevit.checkpoints.weights import load_model, read_weights
from mmevit.config.building import build_model
from tests.helpers import MINI, ROOT, assert_same_tensors
from tests.toolkit.datasets import examples

pytestmark = pytest.mark.compiled

FOLDER = ROOT / 'tests/fixtures'
DISTILLED = FOLDER / 'format1_distilled.pth'  # a backbone, with no config
FIXTURES = sorted(set(FOLDER.glob('*.pth')) - {DISTILLED})
IMAGES = torch.arange(3 * 40 * 56.0).sin().reshape(1, 3, 40, 56)


@pytest.mark.parametrize('path', FIXTURES, ids=lambda path: path.stem)
def test_outputs_are_unchanged(path):
    weights = read_weights(str(path))
    model = build_model(stored_config(weights.meta, weights.name))
    load_model(model, *weights)
    torch.testing.assert_close(
        model(IMAGES), load_from_local(str(path))['outputs'], atol=1e-4, rtol=0
    )


@pytest.mark.parametrize('path', FIXTURES, ids=lambda path: path.stem)
def test_the_record_has_all_that_today_s_would(path):
    backbone = mmevit.load(path).model.backbone
    assert read_weights(str(path)).record['architecture'] == backbone.architecture()


def test_a_distilled_backbone_starts_one():
    backbone = mmevit.EViT(MINI, init_cfg=dict(type='Pretrained', checkpoint=str(DISTILLED)))
    backbone.init_weights()
    expected = load_from_local(str(DISTILLED))['outputs']
    torch.testing.assert_close(backbone.eval()(IMAGES), expected, atol=1e-4, rtol=0)


def test_a_bare_state_dict_of_format_1_gives_its_outputs():
    stored, backbone = load_from_local(str(DISTILLED)), mmevit.EViT(MINI).eval()
    state = {key.removeprefix('backbone.'): x for key, x in stored['state_dict'].items()}
    backbone.load_state_dict(state)
    torch.testing.assert_close(backbone(IMAGES), stored['outputs'], atol=1e-4, rtol=0)


def test_half_precision_weights_start_a_backbone():
    file = str(FOLDER / 'format2_distilled.safetensors')
    backbone = mmevit.EViT(MINI, init_cfg=dict(type='Pretrained', checkpoint=file))
    backbone.init_weights()
    first = backbone.eval()(IMAGES)[-1][0, :4, 0, 0].tolist()
    assert first == pytest.approx([-0.0718, -0.2661, 0.2689, 1.2848], abs=2e-4)


@pytest.mark.parametrize('version', [1, 2])
def test_a_published_model_keeps_its_threshold(version):
    model = mmevit.load(FOLDER / f'format{version}_published.pth')
    assert model.score_thr == 0.25
    assert model.model.backbone.fovea_norms == (version == 2)


def four_images():
    """The dataset that the finished folder was fitted to. A bitmap's bytes never change."""
    for number in range(4):
        os.makedirs('d/images', exist_ok=True)
        shades = (np.arange(36).reshape(6, 6) * (37 + 24 * number) % 256).astype(np.uint8)
        Image.fromarray(shades).resize((48, 48), Image.NEAREST).save(f'd/images/{number}.bmp')
        examples.write(f'd/labels/{number}.txt', '0 .5 .5 .5 .5')
    examples.write('d/classes.txt', 'circle')


def test_a_finished_folder_is_known_as_its_job_and_its_model_remembers_its_images(cli):
    four_images()
    shutil.copytree(FOLDER / 'format3_fit', 'out')
    before = mmevit.load('out/model.pth')
    assert 'Scored 1 images of the dataset. Left out 3' in cli('test', 'out/model.pth', 'd')
    start = FOLDER / 'format2_published.pth'
    assert 'Epoch' not in cli('fit', 'd', '--out', 'out', '--pretrained', start, '--epochs', 1)
    assert_same_tensors(mmevit.load('out/model.pth').model.state_dict(), before.model.state_dict())


def test_a_run_resumes(cli, shapes, tmp_path):
    path = FOLDER / 'format1_retinanet_evit.pth'
    (tmp_path / 'stored.py').write_text(read_weights(str(path)).meta['cfg'])
    assert 'resumed epoch: 0, iter: 3' in cli(
        'train', 'stored.py', '--data-root', shapes, '--resume', path
    )
    saved = load_from_local('run/epoch_1.pth')
    assert saved['optimizer']['state'][0]['step'] == 5
    assert not any('.lia_norm.' in key for key in saved['state_dict'])
