"""What differs between detection, classification and distillation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from mmdet.evaluation import DumpDetResults
from mmengine.config import Config
from mmengine.evaluator import DumpResults

from .export.onnx_model import export_classifier, export_retinanet
from .inference.classifier import Classifier
from .inference.detector import Detector
from .inference.predictor import Predictor


@dataclass(frozen=True)
class Task:
    """None marks what a task does not have."""

    noun: str
    input_shape: tuple[int, int]  # at which the paper counts FLOPs
    next_command: str  # after training
    needs_pretraining: bool = True
    needs_two_a_batch: bool = False  # its BatchNorm may see a map of one position
    reads_coco: bool = False
    predictor: type[Predictor] | None = None
    exporter: Callable[[Any], Any] | None = None
    dump_metric: type = DumpResults
    tta_model: Mapping[str, Any] | None = None
    drawing_hook: Callable[[str | None], dict[str, Any]] | None = None  # given the folder


DETECTION = Task(
    noun='detector',
    input_shape=(800, 1344),
    next_command='mmevit predict {checkpoint} PICTURES',
    reads_coco=True,
    predictor=Detector,
    exporter=export_retinanet,
    dump_metric=DumpDetResults,
    tta_model=dict(
        type='DetTTAModel', tta_cfg=dict(nms=dict(type='nms', iou_threshold=0.5), max_per_img=100)
    ),
    drawing_hook=lambda out: dict(type='DetVisualizationHook', draw=True, test_out_dir=out),
)
CLASSIFICATION = Task(
    noun='classifier',
    input_shape=(224, 224),
    next_command='mmevit predict {checkpoint} PICTURES',
    needs_two_a_batch=True,
    predictor=Classifier,
    exporter=export_classifier,
    tta_model=dict(type='AverageClsScoreTTA'),
    drawing_hook=lambda out: dict(type='VisualizationHook', enable=True, out_dir=out, interval=1),
)
DISTILLATION = Task(
    noun='distilled backbone',
    input_shape=(224, 224),
    next_command='mmevit train CONFIG --pretrained {checkpoint}',
    needs_pretraining=False,
)


def task_of(cfg: Config) -> Task:
    if (cfg.get('model') or {}).get('type') == 'EViTDistiller':
        return DISTILLATION
    return CLASSIFICATION if cfg.get('default_scope') == 'mmpretrain' else DETECTION
