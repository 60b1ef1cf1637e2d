"""Test-time augmentation: the config's own, or else a horizontal flip."""

import copy
from typing import Any

from mmengine.config import Config

from ...config.building import Task, task_of
from ...config.detection import final_test_cfg
from ...config.locations import datasets
from ...utils.errors import InputError

MERGERS: dict[Task, dict[str, Any]] = {
    Task.DETECTION: dict(
        type='DetTTAModel', tta_cfg=dict(nms=dict(type='nms', iou_threshold=0.5), max_per_img=100)
    ),
    Task.CLASSIFICATION: dict(type='AverageClsScoreTTA'),
    Task.SEGMENTATION: dict(type='SegTTAModel'),
}
META_KEYS = (
    'img_id',
    'img_path',
    'ori_shape',
    'img_shape',
    'scale_factor',
    'flip',
    'flip_direction',
)


def enable_tta(cfg: Config) -> None:
    """Wrap the config's model and test pipeline for test-time augmentation."""
    has_masks = cfg.model.get('mask_head') or cfg.model.get('roi_head', {}).get('mask_head')
    if has_masks and 'tta_model' not in cfg:
        raise InputError("mmdet's test-time augmentation cannot merge masks. Run without --tta.")
    task = task_of(cfg)
    if not (merger := MERGERS.get(task)):
        raise InputError(f'A {task.value} has no test-time augmentation. Run without --tta.')
    if 'data_preprocessor' in cfg:  # the wrapper would not pass it on
        cfg.model.setdefault('data_preprocessor', cfg.pop('data_preprocessor'))
    merger = copy.deepcopy(dict(cfg.get('tta_model', merger)))
    if tta_cfg := merger.get('tta_cfg'):
        own = final_test_cfg(cfg)
        # mmdet's configs have COCO's limit here, whatever the model's is.
        tta_cfg['max_per_img'] = max(own.get('max_per_img', 0), tta_cfg.get('max_per_img', 0))
        if 'tta_model' not in cfg and 'iou_threshold' in own.get('nms', {}):
            tta_cfg['nms']['iou_threshold'] = own.nms.iou_threshold
    cfg.model = dict(merger, module=cfg.model)
    for dataset in datasets(cfg, 'test'):
        *load, pack = dataset.pipeline
        flips = [dict(type='RandomFlip', prob=prob) for prob in (1.0, 0.0)]
        flipped = dict(type='TestTimeAug', transforms=[flips, [dict(pack, meta_keys=META_KEYS)]])
        dataset.pipeline = cfg.get('tta_pipeline', [*load, flipped])
