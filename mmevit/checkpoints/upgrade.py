"""Upgrade the files that earlier releases saved to the current formats, as they are read.

| Saved | Format | Has |
| --- | --- | --- |
| Checkpoint | 1 | An EViT without `fovea_norms` |
| Checkpoint | 2 | The two normalizations, if its state has their statistics |
| `fit` folder | No job.json | The config as it was first written, in labels/config.original |
| `fit` folder | 1 | job.json, with what was planned |
| `fit` folder | 2 | The job's identity too, and what a finished run chose |
| `fit` folder | 3 | The recipe's `flip` and `masks`, and splits by today's rules |

An identity cannot be made up afterwards, so `fit` knows a job that has none by its labels.
"""

import os
from pathlib import Path
from typing import Any

from mmengine.config import Config

from ..utils.errors import InputError

FORMAT_VERSION = 2  # of a checkpoint
JOB_FORMAT = 3  # of job.json
FIRST_CONFIG = 'labels/config.original'
REMOVED_HOOKS = ('EViTTemperingHook',)


def upgrade(checkpoint: Any, name: str) -> Any:
    """Completes a checkpoint's record. Files that mmevit did not write stay as they are."""
    meta = checkpoint.get('meta') if isinstance(checkpoint, dict) else None
    if not isinstance(meta, dict) or not (record := meta.get('mmevit')):
        return checkpoint
    if (version := record.get('format', 1)) > FORMAT_VERSION:
        raise InputError(
            f'{name} has checkpoint format {version}, and this mmevit reads formats up to '
            f'{FORMAT_VERSION}. Upgrade mmevit.'
        )
    if version == 1 and record.get('architecture', {}).get('network') == 'EViT':
        record['architecture'].setdefault('fovea_norms', False)
    return checkpoint


def upgrade_config(cfg: dict[str, Any]) -> dict[str, Any]:
    """For a checkpoint's stored config."""
    if hooks := cfg.get('custom_hooks'):
        cfg['custom_hooks'] = [hook for hook in hooks if hook.get('type') not in REMOVED_HOOKS]
    return cfg


def upgrade_distillation(cfg: Config, stored: Config) -> None:
    """A run that began with AdamW has that optimizer's state, so `cfg` is set to resume with it."""
    if stored.optim_wrapper.optimizer.type == 'AdamW':
        adamw = dict(type='AdamW', lr=1e-3, betas=(0.9, 0.95), weight_decay=0.05)
        cfg.optim_wrapper.optimizer = adamw
        cfg.model.hint_weight = stored.model.get('hint_weight', 0.0)
        cfg.train_dataloader.batch_size = stored.train_dataloader.batch_size


def upgrade_job(job: dict[str, Any] | None, folder: Path) -> dict[str, Any] | None:
    """What a `fit` folder's job.json holds, or would hold. None if no run has begun there."""
    if job is None and (folder / FIRST_CONFIG).exists():
        job = _job_in_first_config(folder / FIRST_CONFIG)
    if job is None:
        return None
    recipe, version = job['recipe'], job.get('format', 1)
    if version == 1:
        recipe.pop('slows_deep_fovea', None)
        recipe['pictures'] = {key: recipe.pop(key, None) for key in ('exif', 'bit_depth')}
        # It held the anchors alone, which the folder's config has too.
        recipe['whole_model'] = None if recipe.pop('continued', None) is None else {}
        job |= dict(identity=None, finished={})
    if version <= 2:
        recipe['image_options'], job['distill'] = recipe.pop('pictures'), job.pop('distils')
        job['has_older_splits'] = True
        recipe.update(flip=True, masks=recipe['detector'] == 'mask_rcnn')
    return job | dict(format=max(version, JOB_FORMAT))


def upgrade_fit_config(cfg: Config, has_weights: bool) -> None:
    """A config from before mmevit had pretrained weights does not say that it uses none."""
    if not has_weights and cfg.model.backbone.get('pretrained') == 'auto':
        cfg.model.backbone.pretrained = False


def _job_in_first_config(file: Path) -> dict[str, Any]:
    cfg = Config.fromstring(file.read_text(encoding='utf-8'), '.py')
    backbone, dataset = cfg.model.backbone, cfg.val_dataloader.dataset
    weights = (backbone.get('init_cfg') or {}).get('checkpoint')
    first_place = Path(os.path.normpath(cfg.val_evaluator.ann_file)).parents[1]
    distils = weights == str(first_place / 'pretrained.pth')
    recipe = dict(
        detector='retinanet' if cfg.model.type == 'RetinaNet' else 'mask_rcnn',
        variant=(backbone.type, backbone.arch),
        weights=None if distils else weights,
        size=cfg.test_pipeline[1].scale,
        epochs=cfg.train_cfg.max_epochs,
        light=cfg.model.neck.out_channels == 96,
        exif=dataset.get('exif'),
        bit_depth=dataset.get('bit_depth'),
        batch_size=cfg.train_dataloader.batch_size,
    )
    return dict(recipe=recipe, distils=distils, images={}, minutes=None)
