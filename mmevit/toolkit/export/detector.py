"""A detector as one graph, from an image or a batch of tensors to the objects in them."""

import copy
from typing import Any

from mmengine.config import Config

from ...config.building import inference_dataset, is_loading_step, normalization
from ...config.detection import final_test_cfg, resize_step, scale_of
from ...utils.console import inform
from ...utils.errors import InputError
from ..datasets.hashes import TrainingImages
from ..inference.detector import Detector
from ..inference.selection import Selection
from .checking import CHECKING, check_on_an_image, check_on_tensors
from .dense import Candidates, TracedDenseDetector, check_nms, is_dense
from .graph import BOOL, FLOAT, INT64, UINT8, Graph
from .mask_rcnn import TracedMaskRCNN, is_plain_mask_rcnn
from .onnx_model import with_metadata

OPENCV_BIAS = 0.125  # gray levels that its integer arithmetic loses in a resize, on average


def export_detector(loaded: Detector, form: str) -> Any:
    """Return the ONNX model. The forms 'picture' and 'tensors' differ only in their inputs."""
    detector: Any = loaded.model
    cfg, kind = loaded.cfg, type(detector).__name__
    if not is_dense(detector) and not is_plain_mask_rcnn(detector):
        raise InputError(
            f'Only GFL, EViTMaskGFL, RetinaNet and Mask R-CNN with their usual heads can be '
            f'exported, not this {kind}. Pass --backbone to export its backbone.'
        )
    check_nms(final_test_cfg(cfg))
    if form == 'picture':
        _check_preparation(detector, cfg)
        assemble, check = _for_an_image, check_on_an_image
    elif is_dense(detector) and not hasattr(detector, 'mask_head'):
        assemble, check = _for_tensors, check_on_tensors
    else:
        raise InputError(f'{kind} has no --form tensors, since it predicts masks. Drop that flag.')

    inform('Tracing the detector.')
    traced: TracedDenseDetector | TracedMaskRCNN
    if is_dense(detector):
        traced = TracedDenseDetector(detector, is_batched=form == 'tensors')
    else:
        traced = TracedMaskRCNN(detector)
    inform(CHECKING)
    # The check runs on noise, which holds no objects, so it lets every score through.
    unfiltered = copy.deepcopy(detector)
    (getattr(unfiltered, 'roi_head', None) or unfiltered.bbox_head).test_cfg.score_thr = 0.0
    check(assemble(traced, cfg, 0.0, Selection()), unfiltered, cfg)
    model = assemble(traced, cfg, final_test_cfg(cfg).score_thr, loaded.selection)
    return with_metadata(model, _metadata(loaded))


def _metadata(loaded: Detector) -> dict[str, Any]:
    cfg, backbone = loaded.cfg, loaded.cfg.model.backbone
    # People ship this file, and nothing fine-tunes from it, so it needs no perceptual hashes.
    training_images = TrainingImages(loaded.trained_on.digests).metadata()
    return dict(
        loaded.record() | training_images | normalization(cfg),
        classes=loaded.classes,
        category_ids=loaded.category_ids,
        score_thr=loaded.score_thr,  # also the default, for programs without mmevit
        iou_thr=loaded.iou_thr,
        max_dets=loaded.max_dets,
        image_options=loaded.image_options.given(),
        detector=cfg.model.type,
        backbone={key: backbone[key] for key in ('type', 'arch', 'model_name') if key in backbone},
        size=scale_of(cfg),
    )


def _check_preparation(detector: Any, cfg: Config) -> None:
    steps = [s['type'] for s in inference_dataset(cfg)['pipeline'] if not is_loading_step(s)]
    step = resize_step(cfg) or {}
    is_plain = step and step.get('interpolation', 'bilinear') == 'bilinear' and len(steps) == 2
    if not is_plain or detector.backbone.in_channels != 3 or detector.data_preprocessor.pad_value:
        raise InputError(
            'The exported file preprocesses a color image with one bilinear Resize, but this model '
            f'needs more ({", ".join(map(str, steps))}). Export it with --form tensors, '
            'or else its backbone.'
        )


def _detections(graph: Graph, found: Candidates, cfg: Config, selection: Selection) -> list[str]:
    """Return the boxes, scores, labels and image indices of a batch's final detections."""
    scores, test_cfg = found.scores, final_test_cfg(cfg)
    limit = min(selection.max_dets or test_cfg.max_per_img, test_cfg.max_per_img)
    if selection.agnostic_nms:
        scores = graph.keep_only(scores, graph.top_k(scores, test_cfg.max_per_img))
        one_group = graph.Unsqueeze(scores, [1])
        scores = graph.nms(found.boxes, one_group, limit, test_cfg.nms.iou_threshold, 0.0)
    kept = graph.top_k(scores, limit)
    columns = [graph.GatherND(column, kept) for column in (found.boxes, scores, found.labels)]
    return [*columns, graph.Gather(kept, 0, axis=1)]


def _for_tensors(traced: Any, cfg: Config, score_thr: float, selection: Selection) -> Any:
    graph, channels = Graph(), traced.detector.backbone.in_channels
    found = traced.candidates(graph, 'images', 'sizes', score_thr)
    boxes, scores, labels, image_index = _detections(graph, found, cfg, selection)
    inputs = {
        'images': (FLOAT, ['batch', channels, 'height', 'width']),
        'sizes': (FLOAT, ['batch', 2]),
    }
    outputs = {
        'boxes': (boxes, FLOAT, ['detections', 4]),
        'scores': (scores, FLOAT, ['detections']),
        'labels': (labels, INT64, ['detections']),
        'image_index': (image_index, INT64, ['detections']),
    }
    return graph.model(inputs, outputs)


def _for_an_image(traced: Any, cfg: Config, score_thr: float, selection: Selection) -> Any:
    graph = Graph()
    images, size, scale = _prepare(graph, cfg, traced.detector.data_preprocessor.pad_size_divisor)
    found = traced.candidates(graph, images, size, score_thr)
    boxes, scores, labels, _ = _detections(graph, found, cfg, selection)
    outputs = {
        'boxes': (graph.Div(boxes, scale), FLOAT, ['objects', 4]),
        'scores': (scores, FLOAT, ['objects']),
        'labels': (labels, INT64, ['objects']),
    }
    if traced.mask_branch:
        masks = traced.mask_branch.masks(graph, found.maps, boxes, labels, scale, 'picture')
        outputs['masks'] = (masks, BOOL, ['objects', 'height', 'width'])
    return graph.model({'picture': (UINT8, ['height', 'width', 3])}, outputs)


def _prepare(graph: Graph, cfg: Config, divisor: int) -> tuple[str, str, str]:
    """Resize, normalize and pad the image as mmdet does.

    Returns the network's input, its size before padding, and the scale factor of a box's sides.
    """
    step, norm = resize_step(cfg), normalization(cfg)
    shape = graph.Cast(graph.Shape('picture', end=2), to=FLOAT)
    scale = [float(side) for side in scale_of(cfg) or ()]
    if step.get('keep_ratio'):
        sides = graph.Concat(graph.ReduceMax(shape), graph.ReduceMin(shape), axis=0)
        factor = graph.ReduceMin(graph.Div([max(scale), min(scale)], sides))
        size = graph.Max(graph.Floor(graph.Add(graph.Mul(shape, factor), 0.5)), 1.0)
    else:
        size = graph.Identity(scale[::-1])
    int_size = graph.Cast(size, to=INT64)

    # Channels first: ONNX Runtime's CUDA provider resizes the other layout wrongly.
    planes = graph.Unsqueeze(graph.Transpose(graph.Cast('picture', to=FLOAT), perm=[2, 0, 1]), [0])
    target = graph.Concat([1, 3], int_size, axis=0)
    resized = graph.Resize(planes, '', '', target, mode='linear')
    resized = graph.Round(graph.Sub(resized, OPENCV_BIAS))
    if norm['channel_order'] == 'BGR':
        resized = graph.Gather(resized, [2, 1, 0], axis=1)
    mean, std = ([[[float(x)]] for x in norm[key]] for key in ('mean', 'std'))
    images = graph.Div(graph.Sub(resized, mean), std)
    padding = graph.Concat([0] * 6, graph.Mod(graph.Neg(int_size), divisor), axis=0)
    scale_factor = graph.Gather(graph.Div(size, shape), [1, 0, 1, 0])
    return graph.Pad(images, padding), graph.Unsqueeze(size, [0]), scale_factor
