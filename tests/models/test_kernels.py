"""The tuned paths against the plain equations."""

import copy
import pickle

import pytest
import torch
import torch.nn.functional as F
from mmdet.models.task_modules import MaxIoUAssigner
from mmengine.structures import InstanceData

from mmevit import EViT, EViT2024
from mmevit.engine import assigner
from mmevit.models import kernels
from mmevit.models.kernels import cpu_attention
from mmevit.models.kernels.cpu_linear import OneDNNLinear
from mmevit.models.layers import ResidualDWConv

pytestmark = pytest.mark.compiled  # they call torch's private kernels


def gradients(function, inputs, weights):
    inputs = [x.clone().requires_grad_() for x in inputs]
    out = function(*inputs)
    return [out, *torch.autograd.grad(out, inputs, weights.to(out.dtype))]


def plain_attention(q, k, v):
    return (q @ k.mT / q.shape[-1] ** 0.5).softmax(-1) @ v


needs_onednn = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason='no oneDNN')


@pytest.mark.parametrize('on_amd', [False, pytest.param(True, marks=needs_onednn)])
@pytest.mark.parametrize('tile', [1, 50, 400, 10**6])
def test_tiles_give_the_equation_and_its_gradients(monkeypatch, tile, on_amd):
    monkeypatch.setattr(cpu_attention, 'cpu_prefers_onednn', lambda: on_amd)
    monkeypatch.setattr(cpu_attention, 'TILE', tile)
    inputs = [torch.randn(2, n, 3, 8).transpose(1, 2) for n in (23, 7, 7)]
    weights = torch.randn(2, 3, 23, 8)
    torch.testing.assert_close(
        gradients(cpu_attention.tiled_attention, inputs, weights),
        gradients(plain_attention, inputs, weights),
    )


@pytest.mark.parametrize('function', [kernels.padded_attention, kernels.plain_attention])
@pytest.mark.parametrize('keys', [1, 7, 16, 33])
def test_padding_the_keys_or_storing_the_weights_changes_nothing(function, keys):
    inputs = [torch.randn(2, n, 3, 8).transpose(1, 2) for n in (23, keys, keys)]
    weights = torch.randn(2, 3, 23, 8)
    torch.testing.assert_close(
        gradients(function, inputs, weights), gradients(plain_attention, inputs, weights)
    )


@pytest.mark.parametrize(
    ('batch', 'heads', 'queries', 'threads', 'groups'),
    [(1, 1, 24, 2, 2), (2, 2, 24, 16, 4), (1, 1, 20, 16, 4), (1, 1, 23, 2, 1), (2, 1, 24, 2, 1)],
)
def test_idle_threads_get_groups_of_queries(monkeypatch, batch, heads, queries, threads, groups):
    fused, shapes = F.scaled_dot_product_attention, []
    monkeypatch.setattr(kernels, 'cpu_prefers_onednn', lambda: False)
    monkeypatch.setattr(torch, 'get_num_threads', lambda: threads)
    monkeypatch.setattr(
        F, 'scaled_dot_product_attention', lambda *qkv: shapes.append(qkv[0].shape) or fused(*qkv)
    )
    inputs = [torch.randn(batch, n, heads, 8).transpose(1, 2) for n in (queries, 7, 7)]
    weights = torch.randn(batch, heads, queries, 8)
    torch.testing.assert_close(
        gradients(kernels.attention, inputs, weights), gradients(plain_attention, inputs, weights)
    )
    assert [shape[2] for shape in shapes] == [queries // groups]


@pytest.mark.parametrize('size', [(1, 1), (1, 6), (7, 5)])
def test_a_residual_convolution_is_the_sum(size):
    conv, x, weights = ResidualDWConv(4), torch.randn(2, *size, 4), torch.randn(2, *size, 4)

    def merged(x, weight, bias):
        return torch.func.functional_call(conv, dict(weight=weight, bias=bias), x)

    def summed(x, weight, bias):
        return x + F.conv2d(x.movedim(3, 1), weight, bias, padding=1, groups=4).movedim(1, 3)

    inputs = [x, conv.weight.detach(), conv.bias.detach()]
    torch.testing.assert_close(
        gradients(merged, inputs, weights), gradients(summed, inputs, weights)
    )


def test_autocast_does_not_round_the_residual():
    conv, x = ResidualDWConv(4), torch.randn(1, 3, 3, 4)
    torch.nn.init.zeros_(conv.weight)
    torch.nn.init.zeros_(conv.bias)
    with torch.autocast('cpu'):
        assert torch.equal(conv(x), x)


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


@pytest.mark.parametrize(
    ('has_bf16', 'has_amx', 'keys', 'is_training', 'expected'),
    [
        (False, False, 4, True, 'scaled_dot_product_attention'),  # bf16 would be emulated
        (True, False, 4, False, 'tiled_attention'),
        (True, True, 4, False, 'padded_attention'),
        (True, True, 4, True, 'plain_attention'),
        (True, False, 1000, True, 'tiled_attention'),  # storing many weights takes much memory
    ],
)
def test_the_kernel_suits_the_cpu(monkeypatch, has_bf16, has_amx, keys, is_training, expected):
    monkeypatch.setattr(kernels, 'cpu_has_bf16', lambda: has_bf16)
    monkeypatch.setattr(kernels, 'cpu_has_amx', lambda: has_amx)
    monkeypatch.setattr(
        kernels if hasattr(kernels, expected) else kernels.F, expected, lambda *_: 1
    )
    x = torch.ones(1, 1, keys, 8, dtype=torch.bfloat16, requires_grad=is_training)
    assert kernels.attention(x, x, x) == 1


@needs_onednn
@pytest.mark.parametrize(('inner', 'outer'), [(5, 9), (9, 5), (1, 1)])
def test_the_linear_layer_through_onednn(inner, outer):
    x = torch.randn(2, 7, 4, inner)[:, 1:6]  # a band of rows, as LIA takes
    inputs, weights = (
        [x, torch.randn(outer, inner), torch.randn(outer)],
        torch.randn(2, 5, 4, outer),
    )
    torch.testing.assert_close(
        gradients(OneDNNLinear.apply, inputs, weights),
        gradients(torch.nn.functional.linear, inputs, weights),
    )


@needs_onednn
@pytest.mark.parametrize('network', [EViT, EViT2024])
@pytest.mark.parametrize('in_bf16', [False, True])
def test_a_tuned_backbone_is_the_plain_one(monkeypatch, network, in_bf16):
    def run(is_tuned, in_bf16):
        with monkeypatch.context() as patch:
            patch.setattr(kernels, 'is_intercepted', lambda: not is_tuned)
            with torch.autocast('cpu', enabled=in_bf16):
                maps = model(images)
            loss = sum(out[:, 0].float().mean() for out in maps)
            grads = torch.autograd.grad(loss, list(model.parameters()))
        return maps[-1], torch.cat([grad.flatten() for grad in grads])

    if in_bf16 and not kernels.cpu_has_bf16():
        pytest.skip('emulated bf16 takes minutes')
    for module in (kernels, cpu_attention):
        monkeypatch.setattr(module, 'cpu_prefers_onednn', lambda: True)
        monkeypatch.setattr(module, 'LARGE_HEAD', 1000)
    model, images = network('tiny', out_indices=(0, 1)), torch.randn(2, 3, 97, 130)
    runs = run(True, in_bf16), run(False, in_bf16), run(False, False)
    for tuned, plain, truth in zip(*runs, strict=True):
        # In bf16 the measure is the rounding of torch's own kernels.
        allowed = 1.2 * (plain - truth).norm() if in_bf16 else 1e-4 * truth.norm()
        assert 0 < (tuned - truth).norm() < allowed


@needs_onednn
def test_onednn_linear_layers_can_be_copied_pickled_and_quantized(monkeypatch):
    monkeypatch.setattr(kernels, 'cpu_prefers_onednn', lambda: True)
    monkeypatch.setattr(torch.cuda, 'is_available', lambda: False)
    layers, x = torch.nn.Sequential(kernels.Linear(256, 256)), torch.randn(64, 256)
    for twin in (copy.deepcopy(layers), pickle.loads(pickle.dumps(layers))):
        torch.nn.init.zeros_(twin[0].weight)
        assert 'OneDNNLinear' in twin(x).grad_fn.name()
        torch.testing.assert_close(twin(x), layers[0].bias.expand(64, -1))
    quantized = torch.ao.quantization.quantize_dynamic(layers, {torch.nn.Linear})
    assert not isinstance(quantized[0], torch.nn.Linear)
    assert 0 < (quantized(x) - layers(x)).norm() < 0.05 * layers(x).norm()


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
    assigner.chunk_assigners(head)
    calculate, sizes = head.assigner.iou_calculator, []
    head.assigner.iou_calculator = lambda a, b: sizes.append(len(a) * len(b)) or calculate(a, b)
    for count in (0, 3, 40, 41):
        anchors = InstanceData(priors=boxes(300))
        truth = InstanceData(bboxes=boxes(count), labels=torch.randint(5, (count,)))
        ours, theirs = head.assigner.assign(anchors, truth), stock.assign(anchors, truth)
        for field in ('gt_inds', 'max_overlaps', 'labels'):
            assert torch.equal(getattr(ours, field), getattr(theirs, field))
    assert max(sizes) == 1500
