"""Test-time augmentation: the config's own, or else a horizontal flip."""

from mmengine.config import Config

from ..config import is_classifier
from ..data.locations import datasets
from ..errors import InputError

BOX_MERGER = dict(
    type='DetTTAModel', tta_cfg=dict(nms=dict(type='nms', iou_threshold=0.5), max_per_img=100)
)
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
    if 'tta_model' not in cfg and cfg.model.get('roi_head', {}).get('mask_head'):
        raise InputError("mmdet's test-time augmentation cannot merge masks. Run without --tta.")
    merger = dict(type='AverageClsScoreTTA') if is_classifier(cfg) else BOX_MERGER
    if 'data_preprocessor' in cfg:  # the wrapper would not pass it on
        cfg.model.setdefault('data_preprocessor', cfg.pop('data_preprocessor'))
    cfg.model = dict(cfg.get('tta_model', merger), module=cfg.model)
    for dataset in datasets(cfg, 'test'):
        *load, pack = dataset.pipeline
        flips = [dict(type='RandomFlip', prob=prob) for prob in (1.0, 0.0)]
        flipped = dict(type='TestTimeAug', transforms=[flips, [dict(pack, meta_keys=META_KEYS)]])
        dataset.pipeline = cfg.get('tta_pipeline', [*load, flipped])
