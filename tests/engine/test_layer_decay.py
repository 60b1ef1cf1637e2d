import pytest
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DefaultScope

import mmevit
from mmevit.checkpoints.files import load_from_local
from mmevit.config.building import build_model
from mmevit.config.loading import load_config
from tests.helpers import MINI, classifier_config, mini_config

KEY = 'optim_wrapper.paramwise_cfg.layer_decay_rate'


def rates(cfg):
    model = build_model(cfg)
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        groups = build_optim_wrapper(model, cfg.optim_wrapper).optimizer.param_groups
    by_tensor = {p: group['lr'] for group in groups for p in group['params']}
    return {name: by_tensor[p] for name, p in model.named_parameters()}


@pytest.mark.parametrize('network', ['EViT', 'EViT2024'])
def test_the_rate_halves_with_each_block_down_from_the_head(network):
    options = {KEY: 0.5, 'model.backbone': dict(type=network, arch=dict(MINI, depths=[1, 2, 1, 1]))}
    options['optim_wrapper.paramwise_cfg.custom_keys'] = {'neck': dict(lr_mult=2)}
    expected = {
        'neck.': 2,
        'bbox_head.': 1,
        'backbone.stages.3.blocks.0.': 1 / 2,
        'backbone.stages.3.': 1 / 4,
        'backbone.stages.2.blocks.0.': 1 / 4,
        'backbone.stages.2.': 1 / 8,
        'backbone.stages.1.blocks.1.': 1 / 8,
        'backbone.stages.1.blocks.0.': 1 / 16,
        'backbone.stages.1.': 1 / 32,
        'backbone.stages.0.blocks.0.': 1 / 32,
        'backbone.': 1 / 64,
    }
    for name, rate in rates(load_config(mini_config('.'), options)).items():
        factor = next(factor for prefix, factor in expected.items() if name.startswith(prefix))
        assert rate == pytest.approx(1e-4 * factor), name


def test_the_constructor_of_mmpretrain_agrees_with_ours():
    cfg = load_config(classifier_config(), {KEY: 0.7})
    ours = rates(cfg)
    cfg.optim_wrapper.constructor = 'LearningRateDecayOptimWrapperConstructor'
    assert rates(cfg) == pytest.approx(ours)
    assert len(set(ours.values())) == 6


def test_it_holds_in_a_config_that_names_no_constructor(shapes):
    wrapper = dict(optimizer=dict(type='SGD', lr=1e-4), paramwise_cfg=dict(layer_decay_rate=0.5))
    extra = f'optim_wrapper = dict(_delete_=True, **{wrapper})\nparam_scheduler = None'
    run = mmevit.train(mini_config('.', extra=extra), data_root=shapes, no_validate=True)
    groups = load_from_local(run.checkpoint)['optimizer']['param_groups']
    assert min(group['lr'] for group in groups) == pytest.approx(1e-4 / 32)


@pytest.mark.parametrize('rate', [0, 1.5, '0.9'])
def test_a_wrong_rate_is_refused(rate):
    with pytest.raises(mmevit.InputError, match='layer_decay_rate must be'):
        rates(load_config(mini_config('.'), {KEY: rate}))
