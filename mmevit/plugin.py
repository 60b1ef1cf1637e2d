"""What `import mmevit` does: make the dependencies importable, and register every part."""
# ruff: noqa: E402, F401

from . import compat
from .config.names import config_path

compat.install(config_path)  # first: mmdet cannot be imported without it on mmcv-lite

from . import engine
from .data import class_folders, coco_dataset, inaturalist, unlabelled
from .evaluation import feature_metric, metric
from .models import EViT, EViT2024, hub

hub.register_models(config_path)
