"""A detector as one graph, from an image or a batch of tensors to the objects in them."""

import copy
from typing import Any, NamedTuple

import torch
from mmdet.structures import DetDataSample
from mmengine.config import Config

from ...config.building import inference_dataset, is_loading_step, normalization
from ...config.detection import final_test_cfg, resize_step, scale_of
from ...utils.errors import InputError
from .dense import DenseParts, check_nms, is_dense
from .graph import BOOL, FLOAT, INT64, UINT8, Graph
from .mask_rcnn import MaskRCNNParts, is_plain_mask_rcnn
from .onnx_model import CHECKED, check_same_detections, random_images, run_onnx

OPENCV_BIAS = 0.125  # gray levels that its integer arithmetic loses in a resize, on average


class Filters(NamedTuple):
    """What follows the detector's own NMS."""

    agnostic_nms: bool = False
    max_dets: int | None = None


def export_detector(detector: Any, cfg: Config, filters: Filters, form: str) -> Any:
    """`form` is 'picture' or 'tensors'. They differ only in the resizing and the batch."""
    test_cfg, kind = final_test_cfg(cfg), type(detector).__name__
    if not is_dense(detector) and not is_plain_mask_rcnn(detector):
        raise InputError(
            f'Of the detectors only GFL, RetinaNet and Mask R-CNN can be exported, not this '
            f'{kind}. Pass --backbone to export its backbone.'
        )
    check_nms(test_cfg)
    if form == 'picture':
        _check_preparation(detector, cfg)
        assemble, check = _for_an_image, _check_on_an_image
    elif is_dense(detector):
        assemble, check = _for_tensors, _check_on_tensors
    else:
        raise InputError(f'{kind} has no --form tensors. Drop that flag.')
    parts = (
        DenseParts(detector, form != 'picture') if is_dense(detector) else MaskRCNNParts(detector)
    )
    # Noise holds no objects, so the check lets every score through.
    unfiltered = copy.deepcopy(detector)
    (getattr(unfiltered, 'roi_head', None) or unfiltered.bbox_head).test_cfg.score_thr = 0.0
    check(assemble(parts, cfg, 0.0, Filters()), unfiltered, cfg)
    return assemble(parts, cfg, test_cfg.score_thr, filters)


def _check_preparation(detector: Any, cfg: Config) -> None:
    steps = [s['type'] for s in inference_dataset(cfg)['pipeline'] if not is_loading_step(s)]
    step = resize_step(cfg) or {}
    is_plain = step and step.get('interpolation', 'bilinear') == 'bilinear' and len(steps) == 2
    if not is_plain or detector.backbone.in_channels != 3 or detector.data_preprocessor.pad_value:
        raise InputError(
            'An exported file prepares a color image with one bilinear Resize, and this model '
            f'needs more ({", ".join(map(str, steps))}). Export it with --form tensors, '
            'or else its backbone.'
        )


def _detections(
    graph: Graph, candidates: list[str], cfg: Config, score_thr: float, filters: Filters
) -> list[str]:
    """From a batch's candidates: the boxes, scores, labels and images of those that are kept."""
    (boxes, scores, labels, apart), test_cfg = candidates, final_test_cfg(cfg)
    iou_thr, limit = test_cfg.nms.iou_threshold, test_cfg.max_per_img
    final_limit = min(filters.max_dets or limit, limit)
    own_limit = limit if filters.agnostic_nms else final_limit
    kept = graph.batched_nms(apart, scores, own_limit, iou_thr, score_thr)
    if filters.agnostic_nms:
        left = graph.ScatterND(graph.Mul(scores, 0.0), kept, graph.GatherND(scores, kept))
        kept = graph.batched_nms(boxes, left, final_limit, iou_thr, score_thr)
    columns = [graph.GatherND(column, kept) for column in (boxes, scores, labels)]
    return [*columns, graph.Gather(kept, 0, axis=1)]


def _for_tensors(parts: Any, cfg: Config, score_thr: float, filters: Filters) -> Any:
    graph, channels = Graph(), parts.detector.backbone.in_channels
    candidates = parts.candidates(graph, 'images', 'sizes')
    boxes, scores, labels, pictures = _detections(graph, candidates, cfg, score_thr, filters)
    inputs = {
        'images': (FLOAT, ['batch', channels, 'height', 'width']),
        'sizes': (FLOAT, ['batch', 2]),
    }
    outputs = {
        'boxes': (boxes, FLOAT, ['detections', 4]),
        'scores': (scores, FLOAT, ['detections']),
        'labels': (labels, INT64, ['detections']),
        'image_index': (pictures, INT64, ['detections']),
    }
    return graph.model(inputs, outputs)


def _for_an_image(parts: Any, cfg: Config, score_thr: float, filters: Filters) -> Any:
    graph = Graph()
    images, size, zoom = _prepare(graph, cfg, parts.detector.data_preprocessor.pad_size_divisor)
    candidates = parts.candidates(graph, images, size)
    boxes, scores, labels, _ = _detections(graph, candidates, cfg, score_thr, filters)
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
    step, norm = resize_step(cfg), normalization(cfg)
    shape = graph.Cast(graph.Shape('picture', end=2), to=FLOAT)
    scale = [float(side) for side in scale_of(cfg) or ()]
    if step.get('keep_ratio'):
        sides = graph.Concat(graph.ReduceMax(shape), graph.ReduceMin(shape), axis=0)
        factor = graph.ReduceMin(graph.Div([max(scale), min(scale)], sides))
        size = graph.Max(graph.Floor(graph.Add(graph.Mul(shape, factor), 0.5)), 1.0)
    else:
        size = graph.Identity(scale[::-1])
    whole = graph.Cast(size, to=INT64)

    # Channels first: ONNX Runtime's CUDA provider resizes the other layout wrongly.
    planes = graph.Unsqueeze(graph.Transpose(graph.Cast('picture', to=FLOAT), perm=[2, 0, 1]), [0])
    target = graph.Concat([1, 3], whole, axis=0)
    resized = graph.Resize(planes, '', '', target, mode='linear')
    resized = graph.Round(graph.Sub(resized, OPENCV_BIAS))
    if norm['channel_order'] == 'BGR':
        resized = graph.Gather(resized, [2, 1, 0], axis=1)
    mean, std = ([[[float(x)]] for x in norm[key]] for key in ('mean', 'std'))
    images = graph.Div(graph.Sub(resized, mean), std)
    padding = graph.Concat([0] * 6, graph.Mod(graph.Neg(whole), divisor), axis=0)
    zoom = graph.Gather(graph.Div(size, shape), [1, 0, 1, 0])
    return graph.Pad(images, padding), graph.Unsqueeze(size, [0]), zoom


def _check_on_an_image(model: Any, detector: Any, cfg: Config) -> None:
    """On an image that needs no resizing, since OpenCV rounds otherwise."""
    width, height = scale_of(cfg) or (0, 0)
    if resize_step(cfg).get('keep_ratio'):
        width, height = max(width, height), min(width, height, CHECKED[1])
    seeded = torch.Generator().manual_seed(0)
    rgb = torch.randint(256, (height, width, 3), dtype=torch.uint8, generator=seeded)
    boxes, scores, labels, *_ = run_onnx(model, picture=rgb)

    meta = dict(img_shape=(height, width), ori_shape=(height, width), scale_factor=(1.0, 1.0))
    batch = dict(inputs=[rgb.flip(2).permute(2, 0, 1)], data_samples=[DetDataSample(metainfo=meta)])
    with torch.no_grad():
        check_same_detections(boxes, scores, labels, detector.test_step(batch)[0].pred_instances)


def _check_on_tensors(model: Any, detector: Any, cfg: Config) -> None:
    images, head = random_images(CHECKED, detector.backbone.in_channels), detector.bbox_head
    shapes = [(CHECKED[1] - 9 * i, CHECKED[2] - 5 * i) for i in range(len(images))]
    *found, pictures = run_onnx(model, images=images, sizes=torch.tensor(shapes).float())
    metas = [dict(img_shape=shape) for shape in shapes]
    with torch.no_grad():
        expected = head.predict_by_feat(*head(detector.extract_feat(images)), batch_img_metas=metas)
    for i, theirs in enumerate(expected):
        boxes, scores, labels = (column[pictures == i] for column in found)
        check_same_detections(boxes, scores, labels, theirs)
