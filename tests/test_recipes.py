"""The detector recipes beyond the paper's, each shrunk with its pipeline kept."""

import pytest
from mmengine.config import Config

import mmevit
from mmevit.config.loading import load_config
from mmevit.models.variants import VARIANTS
from tests.engine.runs import assert_same_run
from tests.helpers import CONFIGS, MINI, mini_config

RECIPES = [
    *sorted(path.stem for path in CONFIGS.glob('*ms-3x*.py')),
    *sorted(path.stem for path in CONFIGS.glob('gfl*.py')),
]


def shrunk(value, is_size=False):
    """A pipeline with every size a sixteenth of what it was."""
    if isinstance(value, dict):
        return {k: shrunk(v, k in ('scale', 'scales', 'crop_size')) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(shrunk(item, is_size) for item in value)
    return value // 16 if is_size else value


@pytest.mark.parametrize('name', RECIPES)
def test_a_recipe_trains_resumes_and_validates(name, shapes):
    full = load_config(name)
    assert tuple(full.model.neck.in_channels) == VARIANTS['EViT'][full.model.backbone.arch].widths
    detector = name.partition('_evit')[0]
    cfg = load_config(mini_config('.', detector))
    cfg = load_config(
        name,
        {
            'model.backbone.arch': dict(MINI, _delete_=True),
            **{f'model.{key}': part for key, part in cfg.model.items() if key != 'backbone'},
            **{key: cfg[key] for key in ('train_dataloader', 'val_dataloader', 'randomness')},
            'train_dataloader.dataset.pipeline': shrunk(full.train_dataloader.dataset.pipeline),
            'train_dataloader.dataset.indices': 4,
            'train_cfg.max_epochs': 2,
            'tensorboard': False,
        },
    )
    mmevit.train(cfg, data_root=shapes, work_dir='whole', no_validate=True, save_every=3)
    run = mmevit.train(cfg, data_root=shapes, work_dir='run', resume='whole/iter_3.pth')
    assert 'coco/bbox_mAP' in run.metrics
    assert_same_run(run.checkpoint, 'whole/epoch_2.pth')
    assert mmevit.load(run.checkpoint).classes[0] == 'circle'


@pytest.mark.parametrize('detector', ['retinanet', 'mask_rcnn'])
def test_the_3x_schedule_is_that_of_swin_in_mmdet(detector):
    swin = Config.fromstring(
        "_base_ = 'mmdet::swin/mask-rcnn_swin-t-p4-w7_fpn_ms-crop-3x_coco.py'", '.py'
    )
    ours = load_config(f'{detector}_evit_small_fpn_ms-3x_coco')

    def facts(cfg):
        *_, flip, choice, _ = cfg.train_dataloader.dataset.pipeline
        (plain,), (before, crop, after) = choice.transforms
        scales = [[sorted(scale) for scale in step.scales] for step in (plain, before, after)]
        warm_up, steps = cfg.param_scheduler
        schedule = (cfg.train_cfg.max_epochs, warm_up.end, steps.milestones, steps.gamma)
        return flip.prob, scales, crop.crop_type, crop.crop_size, schedule

    assert facts(ours) == facts(swin)
