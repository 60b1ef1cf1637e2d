"""torchvision's operators, called through mmcv's own wrappers."""

import sys

import mmcv.ops
import pytest
import torch
import torch.nn.functional as F
from mmdet.models.losses.focal_loss import py_sigmoid_focal_loss, sigmoid_focal_loss
from mmengine.utils.dl_utils import mmcv_full_available

from mmevit.compat import ops

pytestmark = pytest.mark.compiled
needs_mmcv = pytest.mark.skipif(ops.provider() != 'mmcv', reason='needs compiled mmcv')


@pytest.fixture
def use_torchvision(monkeypatch):
    def switch():
        for name in ('nms', 'roi_align', 'focal_loss'):
            monkeypatch.setattr(sys.modules[f'mmcv.ops.{name}'], 'ext_module', ops.TorchvisionOps())

    return switch


def boxes(count, device='cpu'):
    corner = torch.rand(count, 2, device=device) * 50 - 5
    return torch.cat([corner, corner + torch.rand(count, 2, device=device) * 30], 1)


def test_mmengine_sees_compiled_mmcv_only_where_it_is():
    assert mmcv_full_available() == (ops.provider() == 'mmcv')


@needs_mmcv
@pytest.mark.parametrize('count', [0, 1, 300])
@pytest.mark.parametrize(
    'options', [{}, dict(offset=1), dict(score_threshold=0.4), dict(max_num=7)]
)
def test_nms_matches_mmcv(use_torchvision, device, count, options):
    inputs = boxes(count, device), torch.rand(count, device=device), 0.3
    expected = mmcv.ops.nms(*inputs, **options)
    use_torchvision()
    torch.testing.assert_close(mmcv.ops.nms(*inputs, **options), expected, rtol=0, atol=0)


@needs_mmcv
@pytest.mark.parametrize('count', [0, 40])
@pytest.mark.parametrize('sampling_ratio', [0, 2])
@pytest.mark.parametrize('aligned', [True, False])
def test_roi_align_matches_mmcv(use_torchvision, device, count, sampling_ratio, aligned):
    features = torch.randn(2, 3, 15, 12, device=device, requires_grad=True)
    rois = torch.cat([torch.randint(2, (count, 1), device=device), boxes(count, device)], 1)
    direction = torch.randn(count, 3, 7, 5, device=device)

    def run():
        out = mmcv.ops.roi_align(features, rois, (7, 5), 0.25, sampling_ratio, 'avg', aligned)
        return out, torch.autograd.grad(out, features, direction)

    expected = run()
    use_torchvision()
    torch.testing.assert_close(run(), expected)


@pytest.mark.parametrize('count', [0, 50])
@pytest.mark.parametrize(('gamma', 'alpha'), [(2.0, 0.25), (1.5, 0.6)])
def test_focal_loss_matches_mmdet(use_torchvision, device, count, gamma, alpha):
    use_torchvision()
    logits = (4 * torch.randn(count, 6, device=device)).requires_grad_()
    labels = torch.randint(7, (count,), device=device)  # 6 is the background
    options = (torch.rand(count, device=device), gamma, alpha, 'none')
    actual = sigmoid_focal_loss(logits, labels, *options)
    expected = py_sigmoid_focal_loss(logits, F.one_hot(labels, 7)[:, :6], *options)
    torch.testing.assert_close(actual, expected)
    direction = torch.randn_like(expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, logits, direction) for loss in (actual, expected))
    )


def test_what_has_no_counterpart_is_refused(use_torchvision):
    use_torchvision()
    with pytest.raises(NotImplementedError, match=r"'softnms' needs compiled mmcv"):
        mmcv.ops.soft_nms(boxes(3), torch.rand(3))
    with pytest.raises(NotImplementedError, match=r"pool_mode='max' needs compiled mmcv"):
        mmcv.ops.RoIAlign(2, pool_mode='max')(torch.ones(1, 1, 4, 4), torch.zeros(1, 5))
    with pytest.raises(NotImplementedError, match='class weights'):
        mmcv.ops.sigmoid_focal_loss(torch.ones(1, 2), torch.tensor([0]), 2, 0.25, torch.ones(2))


def test_deterministic_roi_align_never_takes_torchvision_s_python_path(monkeypatch):
    from mmcv.ops import RoIAlign

    features, rois = torch.randn(1, 4, 20, 30), torch.tensor([[0.0, 2, 2, 9, 9]])
    expected = RoIAlign(7)(features, rois)
    monkeypatch.setattr(sys.modules['torchvision.ops.roi_align'], '_roi_align', None)
    monkeypatch.setattr(torch, 'are_deterministic_algorithms_enabled', lambda: True)
    monkeypatch.setattr(torch.Tensor, 'is_cuda', True)
    assert torch.equal(RoIAlign(7)(features, rois), expected)
