"""The tuned paths against the plain equations, in float64."""

import copy

import pytest
import torch
from mmdet.models.task_modules import MaxIoUAssigner
from mmengine.structures import InstanceData

from mmevit.accelerate import assigner, cpu_attention, kernels


def gradients(function, inputs, weights):
    inputs = [x.clone().requires_grad_() for x in inputs]
    out = function(*inputs)
    return [out, *torch.autograd.grad(out, inputs, weights.to(out.dtype))]


def plain_attention(q, k, v):
    return (q @ k.mT / q.shape[-1] ** 0.5).softmax(-1) @ v


@pytest.mark.parametrize('tile', [1, 50, 400, 10**6])
def test_tiles_give_the_equation_and_its_gradients(monkeypatch, tile):
    monkeypatch.setattr(cpu_attention, 'TILE', tile)
    inputs = [torch.randn(2, n, 3, 8).transpose(1, 2) for n in (23, 7, 7)]
    weights = torch.randn(2, 3, 23, 8)
    torch.testing.assert_close(
        gradients(cpu_attention.tiled_attention, inputs, weights),
        gradients(plain_attention, inputs, weights),
    )


def test_in_bf16_tiles_round_no_worse_than_the_written_equation(monkeypatch):
    monkeypatch.setattr(cpu_attention, 'TILE', 2000)
    inputs = [(2 * torch.randn(1, 2, n, 56)).bfloat16() for n in (300, 100, 100)]
    weights = torch.randn(1, 2, 300, 56)
    exact = gradients(plain_attention, [x.double() for x in inputs], weights)
    tiled, plain = (
        gradients(function, inputs, weights)
        for function in (cpu_attention.tiled_attention, plain_attention)
    )
    for ours, theirs, truth in zip(tiled, plain, exact, strict=True):
        assert (ours - truth).norm() < min(1.3 * (theirs - truth).norm(), 0.03 * truth.norm())


@pytest.mark.parametrize('has_bf16', [True, False])
def test_tiles_need_bf16_instructions(monkeypatch, has_bf16):
    monkeypatch.setattr(kernels, 'cpu_has_bf16', lambda: has_bf16)
    monkeypatch.setattr(kernels, 'tiled_attention', lambda *_: None)
    assert (kernels.attention(*torch.ones(3, 1, 1, 4, 8, dtype=torch.bfloat16)) is None) == has_bf16


def boxes(count):
    corners = torch.randint(0, 12, (count, 2)) * 4.0  # on a grid, for ties
    return torch.cat([corners, corners + torch.randint(1, 6, (count, 2)) * 4], dim=1)


@pytest.mark.parametrize('low_quality', [True, False])
@pytest.mark.parametrize('min_pos_iou', [0.0, 0.6])
def test_chunks_assign_as_mmdet_does(monkeypatch, low_quality, min_pos_iou):
    monkeypatch.setattr(assigner, 'CHUNK', 1500)
    stock = MaxIoUAssigner(0.5, 0.4, min_pos_iou, match_low_quality=low_quality)
    head = torch.nn.Module()
    head.assigner = copy.deepcopy(stock)
    assigner.bound_assigners(head)
    calculate, sizes = head.assigner.iou_calculator, []
    head.assigner.iou_calculator = lambda a, b: sizes.append(len(a) * len(b)) or calculate(a, b)
    for count in (0, 3, 40, 41):
        anchors = InstanceData(priors=boxes(300))
        truth = InstanceData(bboxes=boxes(count), labels=torch.randint(5, (count,)))
        ours, theirs = head.assigner.assign(anchors, truth), stock.assign(anchors, truth)
        for field in ('gt_inds', 'max_overlaps', 'labels'):
            assert torch.equal(getattr(ours, field), getattr(theirs, field))
    assert max(sizes) == 1500
