"""RetinaNet as a graph that takes a batch of prepared tensors."""

import copy
from typing import Any

import torch

from ..utils.errors import InputError
from .onnx_model import (
    CHECKED,
    IMAGE_AXES,
    TRACED,
    check_same_detections,
    random_images,
    run_onnx,
    trace,
)
from .retinanet import RetinaCandidates, check_nms, is_retinanet

CANDIDATES = ['all_boxes', 'all_scores', 'all_labels', 'nms_boxes', 'nms_scores']


def export_retinanet(detector: Any) -> Any:
    if not is_retinanet(detector):
        raise InputError(
            f'Only RetinaNet can be exported with --form tensors, not {type(detector).__name__}. '
            'Drop that flag.'
        )
    channels, cfg = detector.backbone.in_channels, detector.bbox_head.test_cfg
    check_nms(cfg)
    images, sizes = random_images(TRACED, channels), torch.full((TRACED[0], 2), 256.0)
    inputs = {'images': (images, IMAGE_AXES), 'sizes': (sizes, {0: 'batch'})}
    candidates = trace(RetinaCandidates(detector), inputs, CANDIDATES)
    # Noise holds no objects, so the check also runs with every score let through.
    for threshold in (0.0, cfg.score_thr):
        model = append_nms(candidates, cfg.nms.iou_threshold, threshold, cfg.max_per_img)
        _check_detections(model, detector, channels, threshold)
    return model


def _check_detections(model: Any, detector: Any, channels: int, threshold: float) -> None:
    images = random_images(CHECKED, channels)
    shapes = [(CHECKED[1] - 9 * i, CHECKED[2] - 5 * i) for i in range(len(images))]
    *found, image_index = run_onnx(model, images=images, sizes=torch.tensor(shapes).float())
    head, cfg = detector.bbox_head, copy.deepcopy(detector.bbox_head.test_cfg)
    cfg.score_thr = threshold
    metas = [dict(img_shape=shape) for shape in shapes]
    with torch.no_grad():
        expected = head.predict_by_feat(
            *head(detector.extract_feat(images)), batch_img_metas=metas, cfg=cfg
        )
    for i, theirs in enumerate(expected):
        boxes, scores, labels = (column[image_index == i] for column in found)
        check_same_detections(boxes, scores, labels, theirs)


def append_nms(model: Any, iou_threshold: float, score_threshold: float, limit: int) -> Any:
    """A copy of an exported `RetinaCandidates` that emits detections."""
    from onnx import ModelProto, TensorProto, helper

    result = ModelProto()
    result.CopyFrom(model)
    graph, node = result.graph, helper.make_node
    graph.node.extend(
        [
            node('Constant', [], ['nms_limit'], value_ints=[limit]),
            node('Constant', [], ['nms_iou'], value_floats=[float(iou_threshold)]),
            node('Constant', [], ['nms_floor'], value_floats=[float(score_threshold)]),
            node('Constant', [], ['nms_columns'], value_ints=[0, 2]),
            node('Constant', [], ['nms_column'], value_int=0),
            node(  # each row: image, class (always 0 here), candidate
                'NonMaxSuppression',
                ['nms_boxes', 'nms_scores', 'nms_limit', 'nms_iou', 'nms_floor'],
                ['nms_rows'],
            ),
            node('Gather', ['nms_rows', 'nms_columns'], ['nms_kept'], axis=1),
            node('Gather', ['nms_rows', 'nms_column'], ['image_index'], axis=1),
            *(
                node('GatherND', [f'all_{x}', 'nms_kept'], [x])
                for x in ('boxes', 'scores', 'labels')
            ),
        ]
    )
    del graph.output[:]
    graph.output.extend(
        helper.make_tensor_value_info(name, kind, ['detections', *rest])
        for name, kind, rest in (
            ('boxes', TensorProto.FLOAT, [4]),
            ('scores', TensorProto.FLOAT, []),
            ('labels', TensorProto.INT64, []),
            ('image_index', TensorProto.INT64, []),
        )
    )
    return result
