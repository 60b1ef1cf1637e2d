"""Each module against the paper's equation, written out on NCHW tensors with no shared code."""

import math

import pytest
import torch
import torch.nn.functional as F

from mmevit import EViT
from mmevit.models.attention import FoveaAttention
from mmevit.models.bfsa import LIA
from mmevit.models.reduction import TIF, csr
from tests.helpers import MINI, scrambled


def gelu(x):
    return x * (1 + torch.erf(x / math.sqrt(2))) / 2


def linear(layer, x):
    return torch.einsum('oc,bchw->bohw', layer.weight, x) + layer.bias[:, None, None]


def normalize(x, axes=1):
    centered = x - x.mean(axes, keepdim=True)
    return centered / (centered.square().mean(axes, keepdim=True) + 1e-5).sqrt()


def ln(layer, x):
    return normalize(x) * layer.weight[:, None, None] + layer.bias[:, None, None]


def dw(layer, x, stride=1):
    return F.conv2d(x, layer.weight, layer.bias, stride, 1, groups=x.shape[1])


def pool(x, n):
    rows = torch.stack([part.mean(2) for part in x.split(n, 2)], 2)
    return torch.stack([part.mean(3) for part in rows.split(n, 3)], 3)


def plain_tif(m, x, ratio):
    s = int(math.log2(ratio))
    xs = [x]
    for i in range(s):
        xs.append(dw(m.steps[i], xs[-1], stride=2))
    joined = torch.cat([pool(x_i, 2 ** (s - i)) for i, x_i in enumerate(xs)], 1)
    return ln(m.norm, linear(m.fuse.fc2, gelu(linear(m.fuse.fc1, joined))))


def plain_csr(m, x, ratio):
    if ratio == 1:
        return x
    b, c, h, w = x.shape
    padded = x.new_zeros(b, c, math.ceil(h / ratio) * ratio, math.ceil(w / ratio) * ratio)
    padded[:, :, :h, :w] = x
    return ln(m.norm, F.conv2d(padded, m.conv.weight, m.conv.bias, ratio))


def plain_fovea(m, x, heads, ratio, reduce=plain_tif):
    reduced = reduce(m.reduce, x, ratio)
    qkv = linear(m.q, x), linear(m.k, reduced), linear(m.v, reduced)
    outputs = []
    for q, k, v in zip(*(t.flatten(2).chunk(heads, 1) for t in qkv), strict=True):
        weights = (q.mT @ k / math.sqrt(q.shape[1])).softmax(-1)
        outputs.append(v @ weights.mT)
    return linear(m.proj, torch.cat(outputs, 1).reshape(x.shape))


def plain_lia(m, x):
    h = gelu(linear(m.fc1, x))
    return linear(m.fc2, gelu(h + dw(m.dwconv, h)))


def plain_bfsa(m, x, stage, connection, reduction, norms=True):
    reduce = {'tif': plain_tif, 'csr': plain_csr}[reduction]
    heads, c, f = [(1, 8, 4), (2, 4, 2), (4, 2, 1), (8, 1, 1)][stage]

    def local(x):
        return normalize(plain_lia(m.lia, x), (0, 2, 3)) if norms else plain_lia(m.lia, x)

    def deep(x):
        return plain_fovea(m.dfa, normalize(x) if norms else x, heads, f, reduce)

    s = plain_fovea(m.sfa, x, heads, c, reduce)
    if connection == 'parallel':
        return s + deep(local(x))
    if connection == 'cascade':
        return deep(local(x + s))
    return s + deep(linear(m.mix, s + local(x + s)))


def plain_block(m, x, *wiring):
    x = dw(m.cpe, x) + x
    y = plain_bfsa(m.bfsa, ln(m.norm1, x), *wiring) + x
    return linear(m.cffn.fc2, gelu(linear(m.cffn.fc1, ln(m.norm2, y)))) + y


def plain_evit(m, x, connection, reduction):
    for i, stride in ((1, 2), (2, 1), (3, 1)):
        conv, norm = getattr(m.stem, f'conv{i}'), getattr(m.stem, f'norm{i}')
        x = F.conv2d(x, conv.weight, None, stride, 1)
        x = gelu(F.batch_norm(x, None, None, norm.weight, norm.bias, training=True))
    maps = []
    for i, stage in enumerate(m.stages):
        x = ln(stage.norm, F.conv2d(x, stage.embed.weight, stage.embed.bias, 2, 1))
        for block in stage.blocks:
            x = plain_block(block, x, i, connection, reduction)
        maps.append(normalize(x))
    return maps


def assert_matches(actual, expected, inputs, tolerance=1e-8):
    close = dict(rtol=tolerance, atol=tolerance)
    torch.testing.assert_close(actual, expected, **close)
    direction = torch.randn_like(expected)
    torch.testing.assert_close(
        torch.autograd.grad(actual, inputs, direction),
        torch.autograd.grad(expected, inputs, direction),
        **close,
    )


def check(module, equation, size=(13, 10), dim=8):
    module = scrambled(module).double()
    x = torch.randn(2, dim, *size, dtype=torch.double, requires_grad=True)
    actual = module(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
    assert_matches(actual, equation(module, x), [x, *module.parameters()])


@pytest.mark.parametrize('size', [(16, 8), (13, 10), (1, 3)])
@pytest.mark.parametrize('ratio', [1, 2, 4, 8])
@pytest.mark.parametrize(('build', 'equation'), [(TIF, plain_tif), (csr, plain_csr)])
def test_reduction(build, equation, ratio, size):
    check(build(8, ratio), lambda m, x: equation(m, x, ratio), size)


@pytest.mark.parametrize(('heads', 'ratio'), [(1, 8), (2, 2), (4, 1)])
def test_fovea_attention(heads, ratio):
    check(FoveaAttention(8, heads, TIF(8, ratio)), lambda m, x: plain_fovea(m, x, heads, ratio))


@pytest.mark.parametrize('height', [13, 24, 41])
def test_lia_whole_and_in_bands(monkeypatch, height):
    monkeypatch.setattr('mmevit.models.kernels.bands.BAND', 2 * 8 * 10 * 20)  # 8 rows
    lia, calls = LIA(8, 20), []
    lia.fc1.register_forward_hook(lambda *args: calls.append(args))
    check(lia, plain_lia, (height, 10))
    assert len(calls) == {13: 1, 24: 3, 41: 6}[height]


@pytest.mark.parametrize('reduction', ['tif', 'csr'])
@pytest.mark.parametrize('connection', ['bifovea', 'parallel', 'cascade'])
def test_bfsa_block_and_network(connection, reduction):
    model = EViT(MINI, connection=connection, reduction=reduction)
    block = model.stages[1].blocks[0]
    check(block.bfsa, lambda m, x: plain_bfsa(m, x, 1, connection, reduction), dim=16)
    check(block, lambda m, x: plain_block(m, x, 1, connection, reduction), dim=16)

    model = scrambled(model).double()
    x = torch.randn(2, 3, 75, 50, dtype=torch.double, requires_grad=True)
    actual, expected = (
        torch.cat([m.flatten() for m in maps])
        for maps in (model(x), plain_evit(model, x, connection, reduction))
    )
    assert_matches(actual, expected, [x, *model.parameters()])


@pytest.mark.parametrize('norms', [True, False])
def test_bfsa_in_either_form_and_in_bands(monkeypatch, norms):
    monkeypatch.setattr('mmevit.models.kernels.bands.BAND', 2 * 8 * 10 * 32)  # 8 rows
    bfsa = EViT(MINI, fovea_norms=norms).stages[1].blocks[0].bfsa
    check(bfsa, lambda m, x: plain_bfsa(m, x, 1, 'bifovea', 'tif', norms), (41, 10), dim=16)
