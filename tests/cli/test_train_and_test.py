import io
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from mmevit import EViT
from mmevit.cli import main
from mmevit.compat import ops
from tests.coco.coco_cases import clean, save
from tests.helpers import CONFIGS, ROOT, mini_config


@pytest.mark.parametrize('detector', ['retinanet', 'mask_rcnn'])
def test_train_resume_and_test(cli, shapes, tmp_path, detector):
    common = [mini_config(tmp_path, detector), '--data-root', shapes, '--work-dir', 'run']
    out = cli('train', *common)
    assert 'random weights' in out
    assert 'mmevit distill' in out

    out = cli('train', *common, '--resume', '--cfg-options', 'train_cfg.max_epochs=2')
    assert 'resumed epoch: 1, iter: 5' in out
    assert 'random weights' not in out

    out = cli('test', *common, 'run/epoch_2.pth', '--out', 'p.pkl', '--show-dir', tmp_path / 'seen')
    assert 'coco/bbox_mAP' in out
    assert ('coco/segm_mAP' in out) == (detector == 'mask_rcnn')
    assert len(pickle.loads((tmp_path / 'p.pkl').read_bytes())) == 5
    assert len(list((tmp_path / 'seen').glob('*.jpg'))) == 5


@pytest.mark.integration
def test_real_polygons_and_crowds_train(cli, shared, tmp_path):
    extra = (
        'del metainfo["classes"]\n'
        'model["roi_head"]["bbox_head"]["num_classes"] = 80\n'
        'model["roi_head"]["mask_head"]["num_classes"] = 80\n'
        'train_dataloader["batch_size"] = val_dataloader["batch_size"] = 8\n'
    )
    config = mini_config(tmp_path, 'mask_rcnn', extra)
    assert 'loss_mask' in cli('train', config, '--data-root', shared / 'data/coco_sample')


def test_auto_scale_lr(cli, shapes, tmp_path):
    out = cli(
        'train', mini_config(tmp_path), '--data-root', shapes, '--auto-scale-lr', '--no-validate'
    )
    assert 'Scaling the original LR by 0.125' in out
    assert 'bbox_mAP' not in out


def test_tta(cli, trained, shapes, monkeypatch):
    seen, forward = [], EViT.forward
    monkeypatch.setattr(EViT, 'forward', lambda model, x: seen.append(x) or forward(model, x))
    arguments = ['test', *trained(), '--data-root', shapes, '--coco-results']
    seen.clear()
    assert 'coco/bbox_mAP' in cli(*arguments, 'both', '--tta')
    assert len(seen) == 2 * 5
    assert torch.equal(seen[0], seen[1].flip(-1))
    cli(*arguments, 'plain')
    assert Path('both.bbox.json').read_text() != Path('plain.bbox.json').read_text()
    assert 'cannot merge masks' in cli('test', *trained('mask_rcnn'), '--tta', status=1)


@pytest.mark.integration
def test_missing_data_shows_the_layout_and_exits_non_zero():
    command = [
        sys.executable,
        ROOT / 'tools/train.py',
        CONFIGS / 'retinanet_evit_tiny_fpn_1x_coco.py',
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert 'Traceback' not in result.stderr
    for text in ('annotations/instances_val2017.json', 'cocodataset.org', '--data-root'):
        assert text in result.stderr


def test_a_bad_config_is_named(cli, tmp_path):
    assert 'absent.py does not exist, and mmevit has no config named' in cli(
        'train', 'absent.py', status=1
    )
    (tmp_path / 'bad.py').write_text('model = dict(')
    assert 'Cannot read the config bad.py: SyntaxError' in cli('train', 'bad.py', status=1)


@pytest.mark.compiled
def test_env(cli):
    out = cli('env')
    assert f"{ops.provider()}'s NMS" in out
    assert ['mmdet', '3.3.0'] in [line.split() for line in out.splitlines()]


def test_a_terminal_that_is_not_utf8(monkeypatch):
    content = clean()
    content['categories'][0]['name'] = '猫'
    monkeypatch.setattr(sys, 'stdout', io.TextIOWrapper(io.BytesIO(), 'ascii', write_through=True))
    assert main(['check', save(content)]) == 0
    assert rb'\u732b' in sys.stdout.buffer.getvalue()
