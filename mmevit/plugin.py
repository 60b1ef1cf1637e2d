"""What `import mmevit` does: patch the dependencies, and register every module."""
# ruff: noqa: E402, F401

from importlib import import_module
from typing import Any

from . import compat
from .config.names import config_path

compat.install(config_path)  # first: mmdet cannot be imported without it on mmcv-lite

import mmdet.registry as det
import mmengine.registry as base
import mmpretrain.registry as pretrain

from .checkpoints import hub, weights
from .engine import effective_batch, loops, optimizer
from .models import necks
from .models.evit import EViT
from .models.evit2024 import EViT2024

# Each of these classes is imported when a config first builds it, so that a project that only
# uses the backbone does not load them.
ON_DEMAND = (
    (base.RUNNERS, 'EViTRunner', '.engine.runner'),
    (det.DATASETS, 'EViTCocoDataset', '.coco.dataset'),
    (det.METRICS, 'EViTCocoMetric', '.coco.metric'),
    (det.TASK_UTILS, 'EViTATSSAssigner', '.models.assigner'),
    (det.MODELS, 'EViTMaskGFL', '.models.mask_gfl'),
    (det.MODELS, 'EViTTimmBackbone', '.models.timm_backbone'),
    (pretrain.DATASETS, 'EViTFolderDataset', '.engine.datasets.class_folders'),
    (pretrain.DATASETS, 'EViTINaturalist', '.engine.datasets.inaturalist'),
    (pretrain.MODELS, 'EViTDistiller', '.toolkit.distill.distiller'),
    (pretrain.DATASETS, 'EViTUnlabelledDataset', '.toolkit.distill.images'),
    (pretrain.METRICS, 'EViTFeatureMetric', '.toolkit.distill.metric'),
    (base.HOOKS, 'EViTFeaturePreviewHook', '.toolkit.distill.preview'),
    (base.HOOKS, 'EViTProgressHook', '.toolkit.fit.progress_hook'),
    (det.TRANSFORMS, 'EViTScaleJitter', '.toolkit.fit.scale_jitter'),
    (base.WEIGHT_INITIALIZERS, 'EViTPretrainedNeck', '.toolkit.fit.pretrained_neck'),
)


class _OnDemand:
    """Stands in a registry for a class, which it imports when it is built, read or subclassed."""

    def __init__(self, name: str, module: str) -> None:
        self.__name__, self.__module__ = name, f'{__package__}{module}'

    def _load(self) -> type:
        return getattr(import_module(self.__module__), self.__name__)

    def __call__(self, *args: Any, **options: Any) -> Any:
        return self._load()(*args, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith('__'):  # what `copy` and `inspect` look for
            raise AttributeError(name)
        return getattr(self._load(), name)

    def __mro_entries__(self, bases: tuple) -> tuple[type]:
        return (self._load(),)


for registry, name, module in ON_DEMAND:
    if name not in registry.module_dict:  # a command may have imported the class already
        registry.register_module(name, module=_OnDemand(name, module))
hub.register_models()
