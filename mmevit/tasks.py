"""What differs between detection, classification, segmentation and distillation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mmdet.evaluation import DumpDetResults
from mmengine.config import Config
from mmengine.evaluator import DumpResults


@dataclass(frozen=True)
class Task:
    """None marks what a task does not have."""

    noun: str
    input_shape: tuple[int, int]  # at which papers count FLOPs
    next_command: str  # after training
    needs_pretraining: bool = True
    needs_two_a_batch: bool = False  # its BatchNorm may see a map of one position
    reads_coco: bool = False
    dump_metric: type = DumpResults
    tta_model: Mapping[str, Any] | None = None
    drawing_hook: Mapping[str, Any] | None = None
    drawing_folder: str = ''  # the config's key for where that hook saves


DETECTION = Task(
    noun='detector',
    input_shape=(800, 1344),
    next_command='mmevit predict {checkpoint} PICTURES',
    reads_coco=True,
    dump_metric=DumpDetResults,
    tta_model=dict(
        type='DetTTAModel', tta_cfg=dict(nms=dict(type='nms', iou_threshold=0.5), max_per_img=100)
    ),
    drawing_hook=dict(type='DetVisualizationHook', draw=True),
    drawing_folder='default_hooks.visualization.test_out_dir',
)
CLASSIFICATION = Task(
    noun='classifier',
    input_shape=(224, 224),
    next_command='mmevit predict {checkpoint} PICTURES',
    needs_two_a_batch=True,
    tta_model=dict(type='AverageClsScoreTTA'),
    drawing_hook=dict(type='VisualizationHook', enable=True, interval=1),
    drawing_folder='default_hooks.visualization.out_dir',
)
SEGMENTATION = Task(
    noun='segmenter',
    input_shape=(512, 2048),
    next_command='mmevit predict {checkpoint} PICTURES',
    needs_two_a_batch=True,
    tta_model=dict(type='SegTTAModel'),
    drawing_hook=dict(type='SegVisualizationHook', draw=True, interval=1),
    drawing_folder='visualizer.save_dir',
)
DISTILLATION = Task(
    noun='distilled backbone',
    input_shape=(224, 224),
    next_command='mmevit train CONFIG --pretrained {checkpoint}',
    needs_pretraining=False,
)
BY_SCOPE = {'mmpretrain': CLASSIFICATION, 'mmseg': SEGMENTATION}


def task_of(cfg: Config) -> Task:
    if (cfg.get('model') or {}).get('type') == 'EViTDistiller':
        return DISTILLATION
    return BY_SCOPE.get(cfg.get('default_scope'), DETECTION)
