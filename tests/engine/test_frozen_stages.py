"""Stages that start frozen train once a hook unfreezes them."""

from functools import partialmethod

import pytest
import torch

from mmevit.checkpoints.files import load_from_local
from mmevit.engine.runner import EViTRunner
from tests.engine.runs import assert_same_run, config, fault, run_ranks

FROZEN = "model['backbone']['frozen_stages'] = 2\ntrain_dataloader['dataset']['indices'] = 4\n"


def stem(epoch):
    return load_from_local(f'run/epoch_{epoch}.pth')['state_dict']['backbone.stem.conv1.weight']


@pytest.mark.parametrize('constructor', ['EViT', 'Default'])
def test_an_unfrozen_stage_trains(cli, shapes, constructor):
    extra = f"optim_wrapper = dict(constructor='{constructor}OptimWrapperConstructor')\n"
    cli('train', *config(shapes, FROZEN + extra + fault('Unfreeze')), '--no-validate')
    assert not torch.equal(stem(1), stem(2))


@pytest.mark.integration
def test_an_unfrozen_stage_stays_the_same_on_every_rank(shapes):
    run_ranks(2, ['train', *config(shapes, FROZEN + fault('Unfreeze')), '--no-validate'])
    assert torch.equal(torch.load('stem0.pt'), torch.load('stem1.pt'))
    assert not torch.equal(stem(1), stem(2))


def test_a_checkpoint_whose_optimizer_lacks_the_frozen_stages_resumes_exactly(cli, shapes):
    without = partialmethod(EViTRunner.build_optim_wrapper, with_frozen=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(EViTRunner, 'build_optim_wrapper', without)
        cli('train', *config(shapes, FROZEN, work_dir='old'), '--no-validate')
    cli('train', *config(shapes, FROZEN), '--no-validate', '--resume', 'old/epoch_1.pth')
    assert_same_run('run/epoch_2.pth', 'old/epoch_2.pth')
    assert torch.equal(
        stem(2), load_from_local('old/epoch_1.pth')['state_dict']['backbone.stem.conv1.weight']
    )
