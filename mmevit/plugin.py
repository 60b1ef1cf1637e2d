"""What `import mmevit` does: make the dependencies importable, and register every part."""
# ruff: noqa: E402, F401

from importlib import import_module
from typing import Any

from . import compat
from .config.names import config_path

compat.install(config_path)  # first: mmdet cannot be imported without it on mmcv-lite

from mmdet.registry import TRANSFORMS
from mmengine.registry import HOOKS, WEIGHT_INITIALIZERS, Registry
from mmpretrain.registry import DATASETS, METRICS, MODELS

from .coco import dataset as coco
from .coco import metric as coco_metric
from .engine import loops, optimizer, runner
from .engine.datasets import class_folders, inaturalist
from .models import assigner, hub, necks, timm_backbone
from .models.evit import EViT
from .models.evit2024 import EViT2024


def _register_on_demand(registry: Registry, name: str, module: str) -> None:
    """A part of the toolkit, whose module is imported when a config first builds it."""

    def build(**options: Any) -> Any:
        return getattr(import_module(module, __package__), name)(**options)

    registry.register_module(name, module=build)


_register_on_demand(MODELS, 'EViTDistiller', '.toolkit.distill.distiller')
_register_on_demand(DATASETS, 'EViTUnlabelledDataset', '.toolkit.distill.images')
_register_on_demand(METRICS, 'EViTFeatureMetric', '.toolkit.distill.metric')
_register_on_demand(HOOKS, 'EViTFeaturePreviewHook', '.toolkit.distill.preview')
_register_on_demand(HOOKS, 'EViTProgressHook', '.toolkit.fit.progress_hook')
_register_on_demand(TRANSFORMS, 'EViTScaleJitter', '.toolkit.fit.scale_jitter')
_register_on_demand(WEIGHT_INITIALIZERS, 'EViTPretrainedNeck', '.toolkit.fit.pretrained_neck')
hub.register_models()
