"""Checkpoints of every released format open whole, and compute what they did.

Each fixture was saved by `train`, `publish` or `distill`; its paths were made relative, and
`outputs` added.
"""

import pytest
import torch

import mmevit
from mmevit.compat.checkpoints import load_from_local
from mmevit.config.building import build_model
from mmevit.config.stored import stored_config
from mmevit.models.weights import load_model, read_weights
from tests.helpers import MINI, ROOT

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


def test_a_distilled_backbone_starts_one():
    backbone = mmevit.EViT(MINI, init_cfg=dict(type='Pretrained', checkpoint=str(DISTILLED)))
    backbone.init_weights()
    expected = load_from_local(str(DISTILLED))['outputs']
    torch.testing.assert_close(backbone.eval()(IMAGES), expected, atol=1e-4, rtol=0)


def test_a_published_model_keeps_its_threshold():
    assert mmevit.load(FOLDER / 'format1_published.pth').score_thr == 0.25


def test_a_run_resumes(cli, shapes, tmp_path):
    path = FOLDER / 'format1_retinanet_evit.pth'
    (tmp_path / 'stored.py').write_text(read_weights(str(path)).meta['cfg'])
    assert 'resumed epoch: 0, iter: 3' in cli(
        'train', 'stored.py', '--data-root', shapes, '--resume', path
    )
    assert load_from_local('run/epoch_1.pth')['optimizer']['state'][0]['step'] == 5
