import copy
import itertools
import math
import random

import mmdet.registry
import mmpretrain.registry
import pytest
import torch
from mmengine.utils.dl_utils import is_norm
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten

from mmevit import EViT, EViT2024
from mmevit.utils.errors import InputError
from tests.helpers import MINI, assert_same_tensors

SUBSETS = [s for n in range(1, 5) for s in itertools.combinations(range(4), n)]


@pytest.fixture(params=[EViT, EViT2024])
def network(request):
    return request.param


def backward(model, x):
    sum((out * torch.randn_like(out)).sum() for out in model(x)).backward()
    return {name: p.grad for name, p in model.named_parameters() if p.grad is not None}


@pytest.mark.parametrize('library', [mmdet, mmpretrain])
def test_builds_from_both_registries(network, library):
    assert type(library.registry.MODELS.build(dict(type=network.__name__, arch=MINI))) is network


@pytest.mark.parametrize('arch', ['tiny', 'small', 'base', 'large'])
def test_every_variant_trains_every_parameter(network, arch):
    model = network(arch)
    grads = backward(model, torch.randn(2, 3, 40, 33))
    assert list(grads) == [name for name, _ in model.named_parameters()]
    assert all(grad.isfinite().all() for grad in grads.values())


def test_any_size(network, device):
    rng = random.Random(0)
    model = network(MINI, in_channels=1).to(device).eval()
    assert model.out_channels == (8, 16, 24, 32)
    assert model.out_strides == (4, 8, 16, 32)
    for h, w in [(1, 1), (1, 70), *((rng.randint(2, 99), rng.randint(2, 99)) for _ in range(20))]:
        maps = model(torch.randn(2, 1, h, w, device=device))
        assert isinstance(maps, tuple)
        for out, channels, stride in zip(maps, model.out_channels, model.out_strides, strict=True):
            assert out.shape == (2, channels, math.ceil(h / stride), math.ceil(w / stride))
            assert out.is_contiguous()
            assert out.isfinite().all()


@pytest.mark.parametrize('out_indices', SUBSETS)
def test_out_indices_leave_no_parameter_unused(network, out_indices):
    model = network(MINI, out_indices=out_indices)
    assert len(model.stages) == out_indices[-1] + 1
    x = torch.randn(2, 3, 40, 40)
    assert [out.shape[1] for out in model(x)] == [MINI['widths'][i] for i in out_indices]
    assert list(backward(model, x)) == [name for name, _ in model.named_parameters()]


@pytest.mark.parametrize(('given', 'stages'), [(-1, (3,)), ((-3, -2), (1, 2)), ([0, -1], (0, 3))])
def test_negative_out_indices_count_from_the_fourth_stage(network, given, stages):
    model = network(MINI, out_indices=given)
    assert model.out_indices == stages
    maps = model(torch.randn(2, 3, 64, 64))
    assert [out.shape[1] for out in maps] == [MINI['widths'][i] for i in stages]


@pytest.mark.parametrize('out_indices', [(0, 1, 2, 3), (1,)])
def test_the_last_norm_gives_the_last_map_as_vis_cam_expects(network, out_indices):
    model, seen = network(MINI, out_indices=out_indices).eval(), []
    layer = [module for module in model.modules() if is_norm(module)][-1]
    layer.register_forward_hook(lambda module, inputs, output: seen.append(output))
    assert model(torch.randn(1, 3, 96, 160))[-1] is seen[0]


@pytest.mark.parametrize('frozen_stages', [-1, 1])
def test_with_cp_changes_nothing_but_memory(network, frozen_stages):
    def run(with_cp):
        torch.manual_seed(0)
        model = network(MINI, with_cp=with_cp, drop_path_rate=0.5, frozen_stages=frozen_stages)
        saved = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
            grads = backward(model, torch.randn(4, 3, 64, 64))
        return grads, model.state_dict(), sum(t.numel() for t in saved)

    (grads, state, saved), (cp_grads, cp_state, cp_saved) = run(False), run(True)
    assert_same_tensors(cp_grads, grads)
    assert_same_tensors(cp_state, state)
    assert cp_saved < saved / 2


@pytest.mark.parametrize('frozen_stages', [-1, 0, 1, 3])
def test_frozen_stages_do_not_change(network, frozen_stages):
    model = network(MINI, frozen_stages=frozen_stages).eval().train()
    before = copy.deepcopy(model.state_dict())
    backward(model, torch.randn(2, 3, 64, 64))
    torch.optim.SGD(model.parameters(), lr=0.1).step()
    after = model.state_dict()
    parts = ['stem', *(f'stages.{i}' for i in range(4))]
    changed = [key for key in before if not torch.equal(before[key], after[key])]
    assert [p for p in parts if any(k.startswith(p) for k in changed)] == parts[frozen_stages + 1 :]


@pytest.mark.parametrize('norm_eval', [False, True])
def test_norm_eval_holds_the_statistics(network, norm_eval):
    model = network(MINI, norm_eval=norm_eval).train()
    model(torch.randn(2, 3, 64, 64))
    counts = {int(v) for k, v in model.state_dict().items() if k.endswith('num_batches_tracked')}
    assert counts == {0 if norm_eval else 1}


def test_drop_path_rises_linearly_and_acts_only_in_training(network):
    model = network(MINI, drop_path_rate=0.6)
    assert [s.blocks[0].drop_path.p for s in model.stages] == pytest.approx([0, 0.2, 0.4, 0.6])
    x = torch.randn(8, 3, 32, 32)
    assert not torch.equal(model(x)[-1], model(x)[-1])
    model.eval()
    assert torch.equal(model(x)[-1], model(x)[-1])


def test_memory_grows_with_the_pixels_not_their_square(network):
    class Largest(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            tensors = [t for t in tree_flatten(result)[0] if isinstance(t, torch.Tensor)]
            self.size = max([self.size, *(t.numel() for t in tensors)])
            return result

    def largest_tensor(side):
        with Largest() as mode:
            backward(network(MINI), torch.randn(1, 3, side, side))
        return mode.size

    assert largest_tensor(512) <= 4 * largest_tensor(256)


def test_ratios_set_the_size_of_the_keys():
    model = EViT(MINI, shallow_ratios=(16, 8, 4, 2), deep_ratios=(8, 4, 2, 1))
    bfsa, x = model.stages[0].blocks[0].bfsa, torch.randn(1, 32, 32, 8)
    assert bfsa.sfa.reduce(x).shape == (1, 2, 2, 8)
    assert bfsa.dfa.reduce(x).shape == (1, 4, 4, 8)


@pytest.mark.compiled
def test_fx_traces_it_for_any_size(network):
    model = network(MINI).eval()
    traced = torch.fx.symbolic_trace(model)
    for size in ((64, 64), (37, 90)):
        x = torch.randn(1, 3, *size)
        torch.testing.assert_close(traced(x), model(x))


@pytest.mark.compiled
def test_dynamic_quantization_takes_every_linear_layer(network):
    model, x = network(MINI).eval(), torch.randn(1, 3, 64, 64)
    quantized = torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear})
    assert not any(isinstance(module, torch.nn.Linear) for module in quantized.modules())
    for ours, exact in zip(quantized(x), model(x), strict=True):
        assert 0 < (ours - exact).norm() < 0.05 * exact.norm()


def test_it_trains_on_one_small_image():
    grads = backward(EViT(MINI), torch.randn(1, 3, 32, 32))
    assert grads['stages.3.blocks.0.bfsa.lia.fc1.weight'].abs().sum() > 0


def test_sync_batchnorm_takes_every_batchnorm():
    model = EViT(MINI, norm_eval=True)
    converted = torch.nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(model)).train()
    norms = [m for m in converted.modules() if isinstance(m, torch.nn.SyncBatchNorm)]
    assert len(norms) == 3 + 4
    assert not any(norm.training for norm in norms)
    converted.load_state_dict(model.state_dict())
    assert converted.stages[0].blocks[0].bfsa.lia_norm in norms


def test_initialization():
    fc1 = EViT('tiny').stages[3].blocks[0].cffn.fc1
    assert fc1.weight.std().item() == pytest.approx(0.02, rel=0.02)
    assert not fc1.bias.any()


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        (dict(arch='huge'), "'tiny', 'small', 'base', 'large'"),
        (dict(arch=dict(MINI, depth=2)), 'stem_widths, widths, depths'),
        (dict(arch=dict(MINI, depths=[1, 1])), 'depths must be 4 positive integers'),
        (dict(arch=dict(MINI, heads=[3, 2, 4, 8])), 'multiples of heads'),
        (dict(arch=dict(MINI, expansion='3')), 'expansion must be a number'),
        (dict(connection='serial'), "'bifovea', 'parallel', 'cascade'"),
        (dict(reduction='pool'), "'tif', 'csr'"),
        (dict(deep_ratios=(3, 2, 1, 1)), 'powers of two'),
        (dict(shallow_ratios=8), '4 positive integers'),
        (dict(out_indices=(3, 2)), '0, 1, 2, 3, in increasing order'),
        (dict(out_indices=(4,)), '0, 1, 2, 3'),
        (dict(out_indices=(-5,)), '-4 to -1'),
        (dict(out_indices=(3, -1)), 'in increasing order'),
        (dict(out_indices=('3',)), '0, 1, 2, 3'),
        (dict(out_indices=()), '0, 1, 2, 3'),
        (dict(out_indices=(0, 1), frozen_stages=3), '-1, 0, 1, 2, not 3'),
        (dict(drop_path_rate=1), 'from 0 to below 1'),
        (dict(in_channels=0), 'positive integer'),
        (dict(with_cp='no'), 'False, True'),
    ],
)
def test_a_wrong_value_lists_the_right_ones(options, message):
    with pytest.raises(InputError, match=message):
        EViT(**{'arch': MINI, **options})
