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

from .checkpoints import hub
from .coco import dataset as coco
from .coco import metric as coco_metric
from .engine import loops, optimizer, runner
from .models import assigner, necks
from .models.evit import EViT
from .models.evit2024 import EViT2024

# Each of these classes is imported when a config first builds it.
ON_DEMAND = (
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
    """Register a function that imports the class `name` from `module`, and builds it."""

    def build(**options: Any) -> Any:
        return getattr(import_module(module, __package__), name)(**options)

    registry.register_module(name, module=build)


for entry in ON_DEMAND:
    _register_on_demand(*entry)
hub.register_models()
