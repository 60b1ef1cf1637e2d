import pytest

from mmevit.config.building import build_model
from mmevit.config.loading import load_config
from mmevit.models.variants import VARIANTS
from tests.helpers import CONFIGS


@pytest.mark.parametrize('arch', ['tiny', 'small', 'base', 'large'])
@pytest.mark.parametrize('detector', ['retinanet', 'mask_rcnn'])
def test_detectors_follow_the_recipe(detector, arch):
    cfg = load_config(str(CONFIGS / f'{detector}_evit_{arch}_fpn_1x_coco.py'))
    assert cfg.model.backbone == dict(type='EViT', arch=arch, drop_path_rate=0.1, pretrained='auto')
    assert tuple(cfg.model.neck.in_channels) == VARIANTS['EViT'][arch].widths
    assert cfg.model.data_preprocessor.pad_size_divisor == 32
    assert cfg.optim_wrapper.optimizer == dict(type='AdamW', lr=1e-4, weight_decay=0.05)
    warm_up, steps = cfg.param_scheduler
    assert (warm_up.end, steps.milestones, cfg.train_cfg.max_epochs) == (500, [8, 11], 12)
    assert cfg.auto_scale_lr == dict(enable=False, base_batch_size=16)
    assert cfg.train_dataloader.dataset.pipeline[2].scale == (1333, 800)


@pytest.mark.parametrize('path', sorted(CONFIGS.glob('**/[!_]*evit*.py')), ids=lambda p: p.stem)
def test_no_config_downloads_anything(path):
    if 'ade20k' in path.name:
        pytest.importorskip('mmseg')
    text = str(load_config(str(path)).to_dict())
    assert '://' not in text
    assert "'download': True" not in text


def test_norms_and_biases_have_no_weight_decay():
    from mmengine.optim import build_optim_wrapper

    cfg = load_config(str(CONFIGS / 'retinanet_evit_tiny_fpn_1x_coco.py'))
    model = build_model(cfg)
    groups = build_optim_wrapper(model, cfg.optim_wrapper).optimizer.param_groups
    assert len(groups) == 2
    decay = {p: group['weight_decay'] for group in groups for p in group['params']}
    assert [decay[p] for p in model.parameters()] == [
        0.05 * (p.ndim > 1) for p in model.parameters()
    ]
