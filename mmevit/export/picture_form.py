"""A detector as one graph, from a picture of any size to the objects in that picture's pixels."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from mmdet.structures import DetDataSample
from mmengine.config import Config

from ..config.building import inference_dataset, is_loading_step, normalisation
from ..config.detection import final_test_cfg, resize_step, scale_of
from ..utils.errors import InputError
from .graph import BOOL, FLOAT, INT64, UINT8, Graph
from .mask_rcnn import MaskRCNNParts, is_plain_mask_rcnn
from .onnx_model import CHECKED, check_same_detections, run_onnx
from .retinanet import RetinaNetParts, check_nms, is_retinanet

OPENCV_BIAS = 0.125  # grey levels that its integer arithmetic loses in a resize, on average


class Filters(NamedTuple):
    """What follows the detector's own NMS."""

    labels: Sequence[int] | None = None
    agnostic_nms: bool = False
    max_dets: int | None = None


def export_detector(detector: Any, cfg: Config, filters: Filters) -> Any:
    test_cfg = final_test_cfg(cfg)
    if not is_retinanet(detector) and not is_plain_mask_rcnn(detector):
        raise InputError(
            f'Of the detectors only RetinaNet and Mask R-CNN can be exported, not this '
            f'{type(detector).__name__}. Pass --backbone to export its backbone.'
        )
    check_nms(test_cfg)
    _check_preparation(detector, cfg)
    parts = (RetinaNetParts if is_retinanet(detector) else MaskRCNNParts)(detector)
    # Noise holds no objects, so the check lets every score through.
    _check(_assemble(parts, cfg, 0.0, Filters()), detector, cfg)
    return _assemble(parts, cfg, test_cfg.score_thr, filters)


def _check_preparation(detector: Any, cfg: Config) -> None:
    steps = [s['type'] for s in inference_dataset(cfg)['pipeline'] if not is_loading_step(s)]
    step = resize_step(cfg) or {}
    is_plain = step and step.get('interpolation', 'bilinear') == 'bilinear' and len(steps) == 2
    if not is_plain or detector.backbone.in_channels != 3 or detector.data_preprocessor.pad_value:
        raise InputError(
            'An exported file prepares a colour picture with one bilinear Resize, and this model '
            f'needs more ({", ".join(map(str, steps))}). Export a RetinaNet with --form tensors, '
            'or else the backbone.'
        )


def _assemble(parts: Any, cfg: Config, score_thr: float, filters: Filters) -> Any:
    graph, test_cfg = Graph(), final_test_cfg(cfg)
    images, size, zoom = _prepare(graph, cfg, parts.detector.data_preprocessor.pad_size_divisor)
    boxes, scores, labels, apart = parts.candidates(graph, images, size)
    iou_thr = test_cfg.nms.iou_threshold
    kept = graph.nms(apart, scores, test_cfg.max_per_img, iou_thr, score_thr)
    if filters.labels is not None:
        is_chosen = graph.Gather([int(i in filters.labels) for i in range(parts.classes)], labels)
        kept = graph.Gather(kept, graph.rows_where(graph.Gather(is_chosen, kept)))
    if filters.agnostic_nms:
        own_boxes, own_scores = graph.take(kept, boxes, scores)
        best = graph.nms(own_boxes, own_scores, test_cfg.max_per_img, iou_thr, score_thr)
        kept = graph.Gather(kept, best)
    if filters.max_dets:
        kept = graph.Slice(kept, [0], [filters.max_dets])
    boxes, scores, labels = graph.take(kept, boxes, scores, labels)
    placed = graph.Div(boxes, zoom)
    outputs = {
        'boxes': (placed, FLOAT, ['objects', 4]),
        'scores': (scores, FLOAT, ['objects']),
        'labels': (labels, INT64, ['objects']),
    }
    if isinstance(parts, MaskRCNNParts):
        masks = parts.masks(graph, boxes, labels, placed, 'picture')
        outputs['masks'] = (masks, BOOL, ['objects', 'height', 'width'])
    return graph.model({'picture': (UINT8, ['height', 'width', 3])}, outputs)


def _prepare(graph: Graph, cfg: Config, divisor: int) -> tuple[str, str, str]:
    """As mmdet does. Returns the input, its size before padding, and the zoom of a box's sides."""
    step, norm = resize_step(cfg), normalisation(cfg)
    shape = graph.Cast(graph.Shape('picture', end=2), to=FLOAT)
    scale = [float(side) for side in scale_of(cfg) or ()]
    if step.get('keep_ratio'):
        sides = graph.Concat(graph.ReduceMax(shape), graph.ReduceMin(shape), axis=0)
        factor = graph.ReduceMin(graph.Div([max(scale), min(scale)], sides))
        size = graph.Max(graph.Floor(graph.Add(graph.Mul(shape, factor), 0.5)), 1.0)
    else:
        size = graph.Identity(scale[::-1])
    whole = graph.Cast(size, to=INT64)

    planes = graph.Unsqueeze(graph.Cast('picture', to=FLOAT), [0])
    target = graph.Concat([1], whole, [3], axis=0)
    resized = graph.Resize(planes, '', '', target, mode='linear')
    resized = graph.Round(graph.Sub(resized, OPENCV_BIAS))
    if norm['channel_order'] == 'BGR':
        resized = graph.Gather(resized, [2, 1, 0], axis=3)
    mean, std = ([float(x) for x in norm[key]] for key in ('mean', 'std'))
    images = graph.Transpose(graph.Div(graph.Sub(resized, mean), std), perm=[0, 3, 1, 2])
    padding = graph.Concat([0] * 6, graph.Mod(graph.Neg(whole), divisor), axis=0)
    zoom = graph.Gather(graph.Div(size, shape), [1, 0, 1, 0])
    return graph.Pad(images, padding), graph.Unsqueeze(size, [0]), zoom


def _check(model: Any, detector: Any, cfg: Config) -> None:
    """On a picture that needs no resizing, since OpenCV rounds otherwise."""
    width, height = scale_of(cfg) or (0, 0)
    if resize_step(cfg).get('keep_ratio'):
        width, height = max(width, height), min(width, height, CHECKED[1])
    seeded = torch.Generator().manual_seed(0)
    rgb = torch.randint(256, (height, width, 3), dtype=torch.uint8, generator=seeded)
    boxes, scores, labels, *_ = run_onnx(model, picture=rgb)

    detector = copy.deepcopy(detector)
    (getattr(detector, 'roi_head', None) or detector.bbox_head).test_cfg.score_thr = 0.0
    meta = dict(img_shape=(height, width), ori_shape=(height, width), scale_factor=(1.0, 1.0))
    batch = dict(inputs=[rgb.flip(2).permute(2, 0, 1)], data_samples=[DetDataSample(metainfo=meta)])
    with torch.no_grad():
        check_same_detections(boxes, scores, labels, detector.test_step(batch)[0].pred_instances)
