import copy

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

from mmevit import EViT, EViT2024
from mmevit.engine import compiling
from mmevit.engine.compiling import compile_backbone
from tests.helpers import MINI, mini_config, scrambled

current = pytest.mark.skipif(torch.__version__ < '2.9', reason='needs torch 2.9')


@current
@pytest.mark.parametrize(
    'backend', ['aot_eager', pytest.param(compiling.dynamic_inductor, marks=pytest.mark.slow)]
)
@pytest.mark.integration
@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    ('network', 'with_cp'), [(EViT, True), pytest.param(EViT2024, False, marks=pytest.mark.slow)]
)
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
@pytest.mark.integration
def test_the_flag_compiles_the_backbone_alone(cli, shapes, tmp_path, monkeypatch):
    graphs = []
    monkeypatch.setattr(
        compiling, 'dynamic_inductor', lambda graph, _: graphs.append(graph) or graph
    )
    torch._dynamo.reset()
    command = ['train', mini_config(tmp_path), '--data-root', shapes, '--no-validate']
    cli(*command)
    assert not graphs
    cli(*command, '--compile')
    (graph,) = graphs
    assert len(graph.graph.output_node().args[0]) == 4  # the backbone's maps


@current
@pytest.mark.integration
def test_a_copy_computes_with_its_own_weights():
    torch._dynamo.reset()
    model = EViT(MINI, out_indices=0).eval()
    compile_backbone(model, backend='eager')
    twin, plain = scrambled(copy.deepcopy(model)), EViT(MINI, out_indices=0).eval()
    plain.load_state_dict(twin.state_dict())
    for side in (64, 50):
        images = torch.randn(2, 3, side, side)
        model(images)
        torch.testing.assert_close(twin(images), plain(images))


@current
@pytest.mark.slow
def test_inductor_keeps_its_settings_for_other_models():
    from torch._inductor import config, lowering

    before = config.layout_optimization, dict(lowering.lowerings)
    torch._dynamo.reset()
    conv = torch.nn.Conv2d(3, 4, 3, padding=1)
    compile_backbone(conv)
    for height, width in ((384, 384), (480, 352)):
        conv(torch.randn(2, 3, height, width)).square().sum().backward()
    backward = torch.ops.aten.convolution_backward.default
    assert config.layout_optimization == before[0]
    assert lowering.lowerings[backward] is before[1][backward]


@pytest.mark.compiled
def test_an_old_torch_gets_the_remedy(cli, shapes, trained, monkeypatch):
    arguments = [*trained(), '--data-root', shapes, '--compile']
    monkeypatch.setattr(torch, '__version__', '2.1.2')
    assert 'needs torch 2.9' in cli('test', *arguments, status=1)
