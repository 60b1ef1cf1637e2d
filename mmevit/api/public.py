"""What `import mmevit` does: fix the dependencies, register every part, and gather the API."""
# ruff: noqa: E402, F401

from .. import compat
from ..config.names import config_path

compat.install(config_path)  # first: mmdet cannot be imported without it on mmcv-lite

from .. import engine
from ..data import coco_dataset, inaturalist, unlabelled
from ..evaluation import feature_metric, metric
from ..models import EViT, EViT2024
from .distill import distill
from .evaluate import evaluate
from .fit import fit
from .load import load
from .test import test
from .train import train
