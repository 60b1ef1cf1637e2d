"""`max_keys` against pooling written out plainly."""

import math

import pytest
import torch

from mmevit import EViT
from mmevit.models.key_pooling import pooled, pooled_for_any_size
from tests.helpers import MINI, scrambled


@pytest.mark.parametrize('seed', range(20))
def test_both_ways_give_the_means_over_the_smallest_window(seed):
    torch.manual_seed(seed)
    height, width, max_keys = (torch.randint(1, 40, [3]) ** (1 + seed % 2) % 61 + 1).tolist()
    x = torch.randn(2, height, width, 3)
    fits = (w for w in range(1, 99) if math.ceil(height / w) * math.ceil(width / w) <= max_keys)
    window = next(fits)
    corners = [(y, x) for y in range(0, height, window) for x in range(0, width, window)]
    means = [x[:, top : top + window, left : left + window].mean((1, 2)) for top, left in corners]
    cells, is_used = pooled_for_any_size(x, max_keys)
    torch.testing.assert_close(pooled(x, max_keys).flatten(1, 2), torch.stack(means, 1))
    torch.testing.assert_close(cells[:, 0, is_used], torch.stack(means, 1))


def twins(**options):
    paper, capped = scrambled(EViT(MINI)), EViT(MINI, max_keys=16, **options)
    capped.load_state_dict(paper.state_dict())
    return paper, capped


@torch.no_grad()
def test_a_small_image_is_untouched_and_a_large_one_capped():
    paper, capped = (model.eval() for model in twins())
    small, large = torch.randn(1, 3, 64, 64), torch.randn(1, 3, 160, 224)
    assert all(map(torch.equal, paper(small), capped(small)))
    counts = []
    for name, layer in capped.named_modules():
        if name.endswith('.k'):
            layer.register_forward_hook(lambda _, inputs, k: counts.append(k.shape[1] * k.shape[2]))
    capped(large)
    assert max(counts) <= 16


@pytest.mark.skipif(torch.__version__ < '2.9', reason='needs torch 2.9')
def test_it_trains_alike_with_gradient_checkpointing_and_under_a_compiler(monkeypatch):
    images, gradients = torch.randn(2, 3, 96, 160), []
    for options, is_compiling in (({}, False), (dict(with_cp=True), False), ({}, True)):
        torch.manual_seed(0)
        model = twins(**options)[1]
        monkeypatch.setattr('mmevit.models.attention.is_compiling', lambda x=is_compiling: x)
        model(images)[-1][:, 0].sum().backward()
        gradients.append(model.stem.conv1.weight.grad)
    for other in gradients[1:]:
        assert (other - gradients[0]).norm() < 1e-3 * gradients[0].norm()


@pytest.mark.compiled
@pytest.mark.filterwarnings('ignore::torch.jit.TracerWarning')
@pytest.mark.parametrize('tracer', ['jit', 'fx'])
@torch.no_grad()
def test_it_is_traced_for_any_size(tracer):
    backbone = twins()[1].eval()
    if tracer == 'jit':
        traced = torch.jit.trace(backbone, torch.zeros(1, 3, 64, 64), check_trace=False)
    else:
        traced = torch.fx.symbolic_trace(backbone)
    for size in [(64, 64), (160, 224), (40, 333)]:
        images = torch.randn(2, 3, *size)
        torch.testing.assert_close(traced(images), backbone(images), atol=1e-3, rtol=0)


@pytest.mark.integration
def test_it_is_exported_for_any_size():
    pytest.importorskip('onnxruntime')
    from mmevit.toolkit.export.network import export_backbone
    from mmevit.toolkit.export.onnx_model import run_onnx

    backbone = scrambled(EViT(MINI, out_indices=0, max_keys=16)).eval()
    file = export_backbone(backbone)
    for size in [(40, 40), (64, 700), (333, 250)]:
        images = torch.randn(1, 3, *size)
        torch.testing.assert_close(
            run_onnx(file, images=images), list(backbone(images)), atol=1e-3, rtol=0
        )
