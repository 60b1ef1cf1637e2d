"""What only a GPU can show. Run with `tools/run_tests.sh -m cuda`.

With MMEVIT_TEST_DEVICE=cpu they run on the CPU, which checks the tests themselves.
"""

import copy
import os
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision
from mmcv import ops

import mmevit
from mmevit.checkpoints.files import load_from_local
from mmevit.models.stage import Stage
from tests.engine.runs import config, fault, launch, wait
from tests.helpers import MINI, mini_config, small_teacher
from tests.other_detectors import other_config

DEVICE = os.environ.get('MMEVIT_TEST_DEVICE', 'cuda')
pytestmark = [pytest.mark.cuda] if DEVICE == 'cuda' else []


@pytest.fixture
def exact_fp32(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, 'allow_tf32', False)


def with_gradient(function, x, device):
    x = x.to(device, copy=True).requires_grad_()
    out = function(x)
    weights = torch.arange(out.numel(), device=device).sin().view(out.shape)
    return out.cpu(), torch.autograd.grad(out, x, weights)[0].cpu()


@pytest.mark.parametrize('network', [mmevit.EViT, mmevit.EViT2024])
def test_a_backbone_computes_what_it_does_on_the_cpu(network, exact_fp32):
    on_cpu, images, results = network('tiny'), torch.randn(2, 3, 100, 132), []
    for model, device in ((copy.deepcopy(on_cpu).to(DEVICE), DEVICE), (on_cpu, 'cpu')):
        maps = model(images.to(device))
        sum(out[:, 0].mean() for out in maps).backward()
        gradient = torch.cat([p.grad.flatten() for p in model.parameters()])
        results.append([x.cpu() for x in (*maps, gradient)])
    for ours, expected in zip(*results, strict=True):
        assert (ours - expected).norm() < 2e-3 * expected.norm()


def test_the_operators_agree_with_torchvision_on_the_cpu():
    corners = torch.rand(200, 2) * 20
    boxes, scores = torch.cat([corners, corners + 8], 1), torch.rand(200)
    kept = ops.nms(boxes.to(DEVICE), scores.to(DEVICE), 0.5)[1]
    assert kept.tolist() == torchvision.ops.nms(boxes, scores, 0.5).tolist()

    rois, features = torch.cat([torch.zeros(9, 1), boxes[:9]], 1), torch.randn(1, 4, 30, 30)
    torch.testing.assert_close(
        with_gradient(lambda x: ops.RoIAlign(7)(x, rois.to(DEVICE)), features, DEVICE),
        with_gradient(lambda x: torchvision.ops.roi_align(x, rois, 7, 1, 0, True), features, 'cpu'),
        atol=1e-4,
        rtol=1e-4,
    )

    logits, labels = torch.randn(50, 4), torch.randint(5, (50,))  # 4 is the background
    targets = torch.nn.functional.one_hot(labels, 5)[:, :4].float()
    settings = (labels.to(DEVICE), 2.0, 0.25, None, 'none')
    torch.testing.assert_close(
        with_gradient(lambda x: ops.sigmoid_focal_loss(x, *settings), logits, DEVICE),
        with_gradient(lambda x: torchvision.ops.sigmoid_focal_loss(x, targets), logits, 'cpu'),
    )


@pytest.mark.parametrize('dtype', ['float32', 'bfloat16', 'float16'])
@pytest.mark.parametrize('detector', ['retinanet', 'mask_rcnn'])
def test_the_table_3_detectors_train_and_predict(shapes, monkeypatch, detector, dtype):
    if DEVICE == 'cpu' and dtype == 'float16':
        pytest.skip('loss scaling needs a GPU')
    seen, forward = set(), Stage.forward
    monkeypatch.setattr(
        Stage, 'forward', lambda m, x: seen.add((x.device.type, m.embed(x).dtype)) or forward(m, x)
    )
    is_mixed = dtype != 'float32'
    extra = f'optim_wrapper = dict(dtype={dtype!r})' if is_mixed else ''
    if DEVICE == 'cuda':  # the real backbone
        extra += "\nmodel['backbone'] = dict()\ndel model['neck']['in_channels']"
    path = mini_config('.', detector, extra)
    run = mmevit.train(path, data_root=shapes, amp=is_mixed)
    assert seen == {(DEVICE, getattr(torch, dtype))}
    assert (
        mmevit.test(path, run.checkpoint, data_root=shapes, amp=is_mixed).keys()
        == run.metrics.keys()
    )
    found = mmevit.load(run.checkpoint)(shapes / 'val2017/val_0001.jpg', score_thr=0)
    assert len(found) > 0
    assert np.isfinite(found.boxes).all()


def test_the_api_gives_the_scores_of_the_cpu(trained, shapes, exact_fp32):
    images = sorted(shapes.glob('val2017/*'))
    ours, expected = (
        mmevit.load(trained()[1], device=device)(images, score_thr=0) for device in (DEVICE, 'cpu')
    )
    scores = [np.concatenate([found.scores for found in each]) for each in (ours, expected)]
    assert len(scores[0]) > 0
    np.testing.assert_allclose(*scores, atol=1e-4)


def test_ema_validates_as_its_checkpoint_tests(shapes):
    path = other_config('rtmdet', shapes)
    prefix = {'val_evaluator.outfile_prefix': 'val'}
    run = mmevit.train(path, amp=True, cfg_options=prefix)
    mmevit.test(path, run.checkpoint, amp=True, coco_results='test')
    assert Path('val.bbox.json').read_text() == Path('test.bbox.json').read_text()


def test_a_stopped_run_resumes(shapes, exact_fp32):
    def train(work_dir, extra='', resume=False):
        path = config(shapes, extra)[0]
        return mmevit.train(path, data_root=shapes, work_dir=work_dir, resume=resume).checkpoint

    with pytest.raises(KeyboardInterrupt):
        train('run', fault('Signal', at=6))
    resumed, whole = (load_from_local(str(p)) for p in (train('run', resume=True), train('whole')))
    assert resumed['optimizer']['state'][0]['step'] == 10
    torch.testing.assert_close(resumed['state_dict'], whole['state_dict'], atol=1e-3, rtol=1e-2)


def test_ranks_train_with_sync_bn(shapes):
    path, *arguments = config(shapes)
    ranks = min(torch.cuda.device_count(), 2) or 1
    flags = ['--sync-bn'] if DEVICE == 'cuda' else []
    assert 'coco/bbox_mAP' in wait(launch('dist_train.sh', path, ranks, *arguments, *flags))
    assert load_from_local('run/epoch_2.pth')['meta']['mmevit']['position']['ranks'] == ranks


@pytest.mark.skipif(torch.__version__ < '2.9', reason='needs torch 2.9')
def test_a_compiled_backbone_trains_as_the_plain_one(shapes, exact_fp32):
    options = dict(data_root=shapes, no_validate=True)
    plain, compiled = (
        mmevit.train(mini_config('.'), work_dir=f'{flag}', compile=flag, **options).checkpoint
        for flag in (False, True)
    )
    states = [load_from_local(str(path))['state_dict'] for path in (plain, compiled)]
    torch.testing.assert_close(*states, atol=1e-3, rtol=1e-2)


def test_distillation(shapes):
    pytest.importorskip('transformers')
    small_teacher('t')
    options = {'model.backbone.arch': dict(MINI, _delete_=True), 'train_dataloader.num_workers': 2}
    run = mmevit.distill(shapes, 'w.pth', teacher='t', size=64, samples=2000, cfg_options=options)
    assert run.metrics['held_out/similarity'] > 0.1
    assert f'Device    {DEVICE}' in run.log.read_text()
