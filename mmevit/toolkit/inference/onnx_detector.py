"""An exported detector, run by ONNX Runtime."""

import json
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet.structures.mask import encode_mask_results
from mmengine.config import Config
from torch import nn

from ...coco.masks import as_text
from ...utils.errors import InputError
from .detector import Detector
from .images import as_rgb
from .predictor import Prepared
from .results import Detections, Prediction
from .selection import Selection

METADATA = {'classes', 'category_ids', 'score_thr', 'iou_thr', 'agnostic_nms', 'max_dets'}
METADATA |= {'image_options', 'detector', 'backbone', 'size'}
OPTIONAL = {'threshold_source', 'training_images', 'trained_on'}  # which older files lack


class OnnxDetector(Detector):
    """A detector whose graph includes the resizing and NMS.

    Args:
        content: The bytes of the file that `export` wrote.
        name: The file's name, for messages.
    """

    def __init__(self, content: bytes, name: str) -> None:
        self.name, self.session = name, _open(content, name)
        if [entry.name for entry in self.session.get_inputs()] != ['picture']:
            raise InputError(
                f'{name} takes preprocessed tensors, and not images. '
                'Export the detector again without --form tensors.'
            )
        stored = self.session.get_modelmeta().custom_metadata_map
        self.metadata = metadata = {
            key: json.loads(x) for key, x in stored.items() if key in METADATA | OPTIONAL
        }
        if METADATA - set(metadata):
            raise InputError(
                f'{name} lacks the metadata that `mmevit export` writes. Export again.'
            )
        test_cfg = dict(
            nms=dict(iou_threshold=metadata['iou_thr']), max_per_img=metadata['max_dets']
        )
        model = dict(type=metadata['detector'], backbone=metadata['backbone'], test_cfg=test_cfg)
        dataset = dict(
            metadata['image_options'], pipeline=[dict(type='Resize', scale=tuple(metadata['size']))]
        )
        cfg = Config(dict(model=model, test_dataloader=dict(dataset=dataset)))
        super().__init__(nn.Identity(), cfg, metadata)
        self.adopt(metadata)

    def __repr__(self) -> str:
        return f'{type(self).__name__}({Path(self.name).name}, {len(self.classes)} classes)'

    def choosing(self, **choices: Any) -> Detector:
        asked = Selection(**choices)
        is_fixed = asked.iou_thr is not None or asked.size or (asked.max_dets or 0) > self.max_dets
        if is_fixed or (asked.agnostic_nms is False and self.metadata['agnostic_nms']):
            raise InputError(
                f'{self.name} has its size, its NMS and its limit of {self.max_dets} objects '
                'built in. Export the checkpoint again with those options.'
            )
        return super().choosing(**choices)

    def keep_classes(self, labels: list[int]) -> None:
        """The file's limit is built in, so `selected` can only choose among what it gives."""

    def prepare(self, pixels: np.ndarray, source: object = None) -> Prepared:
        return Prepared(as_rgb(pixels), {})

    def run(self, batch: Sequence[Prepared]) -> list[Prediction]:
        return [self._detect(prepared.rgb) for prepared in batch]

    def _detect(self, rgb: np.ndarray) -> Detections:
        boxes, scores, labels, *masks = self.session.run(None, {'picture': rgb})
        rles = [as_text(rle) for rle in encode_mask_results(masks[0])] if masks else None
        return self.selected(Detections(rgb, scores, labels, self.names(labels), boxes, rles))


def _open(content: bytes, name: str) -> Any:
    if not find_spec('onnxruntime'):
        raise InputError(f'{name} needs ONNX Runtime. Run `pip install onnxruntime`.')
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    try:
        return onnxruntime.InferenceSession(content, options, providers=['CPUExecutionProvider'])
    except Exception as error:  # its errors share no base class
        raise InputError(f'{name} is damaged or not ONNX ({error}). Export it again.') from None
