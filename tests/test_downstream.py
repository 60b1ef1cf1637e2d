"""mmevit as a dependency: inherited configs, and the tools of mmdet and mmpretrain."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import mmdet
import mmpretrain
import pytest
import torch
import yaml
from mmdet.apis import DetInferencer, inference_detector, init_detector
from mmdet.testing import demo_mm_inputs
from mmengine.config import Config
from mmengine.optim import build_optim_wrapper

import mmevit
from mmevit.config.building import build_model, normalization
from mmevit.config.loading import load_config
from tests.helpers import CONFIGS, MINI, ROOT, mini_config

EXAMPLE = ROOT / 'examples/shapes_project'
MMDET_TOOLS = Path(mmdet.__path__[0], '.mim/tools')
NAME = 'retinanet_evit_small_fpn_1x_coco.py'


def test_a_base_by_name_is_the_local_config():
    Path('child.py').write_text(f"_base_ = 'mmevit::{NAME}'")
    assert Config.fromfile('child.py').to_dict() == Config.fromfile(CONFIGS / NAME).to_dict()


def test_names(cli):
    names = cli('configs').split()
    assert NAME in names
    assert len({Path(name).name for name in names}) == len(names)
    assert all(Path(mmevit.config_path(Path(name).stem)) == CONFIGS / name for name in names)
    assert f'Did you mean {NAME}?' in cli('train', 'retinanet_evit_smal_fpn_1x_coco', status=1)
    index = yaml.safe_load((ROOT / 'model-index.yml').read_text())['Models']
    assert all(Path(mmevit.config_path(m['Name'])) == ROOT / m['Config'] for m in index)


def test_a_whole_run_on_an_inherited_config(cli, shapes):
    extra = f"""
for part in (train_dataloader, val_dataloader):
    part['dataset'].update(data_root={str(shapes)!r}, data_prefix=dict(img='val2017'))
    part['dataset'].update(ann_file='annotations/instances_val2017.json')
val_evaluator = dict(ann_file={str(shapes / 'annotations/instances_val2017.json')!r})
optim_wrapper = dict(_delete_=True, optimizer=dict(type='SGD', lr=0.001))
train_cfg = dict(_delete_=True, type='EpochBasedTrainLoop', max_epochs=1)
"""
    assert 'coco/bbox_mAP' in cli('train', mini_config('.', extra=extra, base=f'mmevit::{NAME}'))
    predictor = mmevit.load('work_dirs/mini_retinanet/epoch_1.pth')
    assert predictor.classes == ['circle', 'square', 'triangle', 'star']


@pytest.mark.integration
def test_the_example_under_the_scripts_of_mmdet(shapes, monkeypatch, capsys):
    shutil.copytree(shapes, 'shapes/data')
    text = (EXAMPLE / 'configs/retinanet.py').read_text()
    Path(config := 'mine.py').write_text(text.replace('indices=160', 'indices=4'))
    command = [sys.executable, MMDET_TOOLS / 'train.py', config, '--work-dir', 'run']
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert 'the backbone from mmevit::evit-tiny' in result.stdout
    # Here mmevit is imported first, which mmdet's test.py needs on mmcv-lite.
    monkeypatch.setattr(sys, 'argv', ['test.py', config, 'run/epoch_1.pth'])
    runpy.run_path(str(MMDET_TOOLS / 'test.py'), run_name='__main__')
    assert 'coco/bbox_mAP' in capsys.readouterr().out


@pytest.mark.parametrize('detector', ['retinanet', 'mask_rcnn'])
@pytest.mark.compiled
def test_the_inference_of_mmdet_agrees_with_ours(trained, shapes, detector):
    config, checkpoint = map(str, trained(detector))
    image = str(shapes / 'val2017/val_0001.jpg')
    ours = mmevit.load(checkpoint, device='cpu')(image, score_thr=0).scores.tolist()
    assert ours[0] > 0.5
    model = init_detector(config, checkpoint, device='cpu')
    assert inference_detector(model, image).pred_instances.scores.tolist() == pytest.approx(ours)
    inferencer = DetInferencer(config, checkpoint, device='cpu', show_progress=False)
    assert inferencer(image)['predictions'][0]['scores'] == pytest.approx(ours)


def test_the_inference_of_mmpretrain(shapes):
    config = mmevit.config_path('evit_tiny_in1k')
    model = mmpretrain.get_model(config)
    with torch.no_grad():
        model.head.fc.bias[281] = 50
    torch.save(dict(state_dict=model.state_dict()), 'c.pth')
    inferencer = mmpretrain.ImageClassificationInferencer(config, pretrained='c.pth', device='cpu')
    assert inferencer(str(shapes / 'val2017/val_0001.jpg'))[0]['pred_class'].startswith('tabby')


@pytest.mark.parametrize('name', ['faster_rcnn', 'cascade_mask_rcnn', 'fcos', 'dino'])
def test_the_backbone_in_other_detectors(name):
    cfg = load_config(str(EXAMPLE / f'configs/{name}.py'))
    assert normalization(cfg) == normalization(load_config(NAME))
    assert cfg.model.backbone.pretrained is True
    cfg.model.backbone.arch = dict(MINI, widths=[56, 112, 224, 448])
    if 'roi_head' in cfg.model:
        cfg.model.train_cfg.rpn_proposal.max_per_img = cfg.model.test_cfg.rpn.max_per_img = 8
    if name == 'dino':
        cfg.model.num_queries = cfg.model.test_cfg.max_per_img = 20
    model = build_model(cfg).train()
    model.init_weights()
    before = model.backbone.stem.conv1.weight.clone()

    def batch():
        return demo_mm_inputs(2, [[3, 64, 64]] * 2, num_items=[2, 1], with_mask='mask' in name)

    assert model.train_step(batch(), build_optim_wrapper(model, cfg.optim_wrapper))['loss'] > 0
    assert not torch.equal(model.backbone.stem.conv1.weight, before)
    with torch.no_grad():
        results = model.eval().test_step(batch())
    assert [result.pred_instances.bboxes.shape[1] for result in results] == [4, 4]
