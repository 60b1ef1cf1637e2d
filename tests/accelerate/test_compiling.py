import copy

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

from mmevit import EViT, EViT2024
from mmevit.accelerate.compiling import compile_backbone
from tests.helpers import MINI, mini_config

current = pytest.mark.skipif(torch.__version__ < '2.9', reason='needs torch 2.9')


@current
@pytest.mark.parametrize('backend', ['aot_eager', pytest.param('inductor', marks=pytest.mark.slow)])
@pytest.mark.parametrize(('network', 'with_cp'), [(EViT, False), (EViT2024, True)])
def test_one_graph_serves_every_size(network, with_cp, backend):
    torch._dynamo.reset()
    plain = network(MINI, out_indices=(0, 1), with_cp=with_cp)
    model, counter = copy.deepcopy(plain), CompileCounterWithBackend(backend)
    compile_backbone(model, backend=counter, fullgraph=True)
    # Inductor has other kernels for sums of under 4096 values, so these sizes are all above that.
    for batch, height, width in [(2, 384, 384), (2, 480, 352), (3, 320, 448), (2, 70, 33)]:
        images = torch.randn(batch, 3, height, width)
        outputs = [net(images) for net in (model, plain)]
        torch.testing.assert_close(*outputs, atol=1e-3, rtol=1e-3)
        for maps in outputs:
            sum(out[:, 0].mean() for out in maps).backward()
    torch.testing.assert_close(
        *([p.grad for p in net.parameters()] for net in (model, plain)), atol=1e-3, rtol=1e-2
    )
    torch.testing.assert_close(model.state_dict(), plain.state_dict(), atol=1e-4, rtol=1e-4)
    assert counter.frame_count == 1


@current
def test_the_flag_compiles_the_backbone_alone(cli, shapes, tmp_path):
    torch._dynamo.reset()
    torch._dynamo.utils.counters.clear()
    config = mini_config(tmp_path, extra="compile = dict(backend='eager')")
    cli('train', config, '--data-root', shapes, '--compile', '--no-validate')
    assert torch._dynamo.utils.counters['stats']['unique_graphs'] == 1


def test_an_old_torch_gets_the_remedy(cli, shapes, trained, monkeypatch):
    arguments = [*trained(), '--data-root', shapes, '--compile']
    monkeypatch.setattr(torch, '__version__', '2.1.2')
    assert 'needs torch 2.9' in cli('test', *arguments, status=1)
