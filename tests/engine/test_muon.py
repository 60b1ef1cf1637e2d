"""Our optimizer against torch's two, stepped side by side."""

import copy

import pytest
import torch
from torch import nn

from mmevit.engine import muon
from mmevit.engine.muon import EViTMuon
from tests.helpers import assert_same_tensors

pytestmark = pytest.mark.compiled
needs_muon = pytest.mark.skipif(not hasattr(torch.optim, 'Muon'), reason='this torch has no Muon')
X = torch.randn(40, 6, generator=torch.Generator().manual_seed(0))  # of full rank


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(6, 9), nn.Tanh(), nn.Linear(9, 4))


def run(model, *optimizers, steps=3):
    for _ in range(steps):
        model.zero_grad()
        model(X).square().mean().backward()
        for optimizer in optimizers:
            optimizer.step()
    return model.state_dict()


@needs_muon
@pytest.mark.parametrize('has_bf16', [True, False])
def test_it_is_muon_on_matrices_and_adamw_on_the_rest(monkeypatch, has_bf16):
    monkeypatch.setattr(muon, 'cpu_has_bf16', lambda: has_bf16)
    ours, theirs, start = network(), network(), network().state_dict()
    matrices, biases = ([p for p in theirs.parameters() if p.ndim == n] for n in (2, 1))
    expected = run(
        theirs,
        torch.optim.Muon(matrices, 3e-3, 0.05, 0.9, adjust_lr_fn='match_rms_adamw'),
        torch.optim.AdamW(biases, 3e-3, (0.9, 0.95), weight_decay=0.05),
    )
    actual = run(ours, EViTMuon(ours.parameters()))
    if has_bf16:
        assert_same_tensors(actual, expected)
    else:  # the same steps, without bf16's rounding
        moved = (expected['0.weight'] - start['0.weight']).norm()
        assert 0 < (actual['0.weight'] - expected['0.weight']).norm() < 0.2 * moved


def test_it_resumes_exactly():
    whole, parted = network(), network()
    first, second = EViTMuon(parted.parameters()), EViTMuon(parted.parameters())
    run(parted, first, steps=2)
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    expected = run(whole, EViTMuon(whole.parameters()), steps=4)
    assert_same_tensors(run(parted, second, steps=2), expected)


def test_a_torch_without_muon_is_told_and_uses_adamw(monkeypatch, capsys):
    ours, theirs = network(), network()
    earlier = EViTMuon(network().parameters())
    monkeypatch.delattr(torch.optim, 'Muon', raising=False)
    optimizer = EViTMuon(ours.parameters())
    optimizer.load_state_dict(earlier.state_dict())
    assert 'no Muon, so AdamW is used' in capsys.readouterr().out
    expected = run(
        theirs, torch.optim.AdamW(theirs.parameters(), 1e-3, (0.9, 0.95), weight_decay=0.05)
    )
    torch.testing.assert_close(run(ours, optimizer), expected)


@needs_muon
def test_a_kernel_steps_as_its_flattened_matrix_and_processes_share_the_work(monkeypatch):
    gradients = torch.randn(2, 6, 2, 3, 3)

    def stepped(shape, rank=0, ranks=1):
        monkeypatch.setattr(muon.dist, 'get_dist_info', lambda: (rank, ranks))
        tensors = [torch.ones(shape, requires_grad=True) for _ in gradients]
        for tensor, gradient in zip(tensors, gradients, strict=True):
            tensor.grad = gradient.reshape(shape)
        (optimizer := EViTMuon(tensors, kernels=True)).step()
        momenta = [optimizer.state[tensor]['momentum_buffer'] for tensor in tensors]
        return [tensor.detach().flatten(1) for tensor in tensors], momenta

    expected, momenta = stepped((6, 18))
    for rank in (0, 1):
        shared, kept = stepped((6, 2, 3, 3), rank, 2)
        assert torch.equal(shared[rank], expected[rank]) and shared[1 - rank].eq(1).all()
        torch.testing.assert_close(kept, momenta)
