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


def _register_on_demand(registry: base.Registry, name: str, module: str) -> None:
    """Register a stand-in that imports the class `name` from `module`, and builds it."""

    def load() -> Any:
        return getattr(import_module(module, __package__), name)

    def build(**options: Any) -> Any:
        return load()(**options)

    build.__module__ = f'{__package__}{module}'  # stored configs are checked by this
    build.from_cfg = lambda cfg: load().from_cfg(cfg)  # type: ignore[attr-defined]  # for a runner
    if name not in registry.module_dict:  # a command may have imported the class already
        registry.register_module(name, module=build)


for entry in ON_DEMAND:
    _register_on_demand(*entry)
hub.register_models()
