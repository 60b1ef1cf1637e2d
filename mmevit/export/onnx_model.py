"""Export to ONNX with dynamic batch, height and width, and check the result in ONNX Runtime."""

import copy
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from ..compat.versions import require_current_torch
from ..utils.errors import InputError
from .retinanet import CANDIDATES, RetinaCandidates, append_nms

OPSET = 18
TRACED, CHECKED = (2, 288, 416), (3, 173, 235)  # batch, height, width
TOLERANCE = 1e-3


def check_installed() -> None:
    require_current_torch('Export')
    if not all(map(find_spec, ('onnx', 'onnxscript', 'onnxruntime'))):
        raise InputError('Export needs ONNX. Run `pip install onnx onnxscript onnxruntime`.')


def export_network(network: nn.Module, channels: int, outputs: Sequence[str]) -> Any:
    model = _trace(network, {'images': _images(TRACED, channels)}, outputs)
    images = _images(CHECKED, channels)
    with torch.no_grad():
        expected = network(images)
    expected = [expected] if isinstance(expected, Tensor) else expected
    for name, ours, theirs in zip(outputs, _run(model, images=images), expected, strict=True):
        scale = max(1.0, float(theirs.abs().max()))
        if ours.shape != theirs.shape or not (ours - theirs).abs().max() <= TOLERANCE * scale:
            raise _mismatch(name)
    return model


def export_backbone(backbone: Any) -> Any:
    names = [f'stride{stride}' for stride in backbone.out_strides]
    return export_network(backbone, backbone.in_channels, names)


def export_classifier(classifier: Any) -> Any:
    return export_network(classifier, classifier.backbone.in_channels, ['logits'])


def export_retinanet(detector: Any) -> Any:
    channels = detector.backbone.in_channels
    cfg = _retinanet_settings(detector)
    inputs = {'images': _images(TRACED, channels), 'sizes': torch.full((TRACED[0], 2), 256.0)}
    candidates = _trace(RetinaCandidates(detector).eval(), inputs, CANDIDATES)
    # Noise holds no objects, so the check also runs with every score let through.
    for threshold in (0.0, cfg.score_thr):
        model = append_nms(candidates, cfg.nms.iou_threshold, threshold, cfg.max_per_img)
        _check_detections(model, detector, channels, threshold)
    return model


def _retinanet_settings(detector: Any) -> Any:
    from mmdet.models import RetinaHead  # slow to import

    head: Any = getattr(detector, 'bbox_head', None)
    if type(head) is not RetinaHead:
        raise InputError(
            f'Of the detectors only RetinaNet can be exported, not {type(detector).__name__}. '
            'Pass --backbone to export its backbone.'
        )
    cfg = head.test_cfg
    if set(cfg.nms) != {'type', 'iou_threshold'} or cfg.nms.type != 'nms' or cfg.nms_pre < 1:
        raise InputError(
            "Export needs nms=dict(type='nms', iou_threshold=...) and nms_pre above 0."
        )
    return cfg


def _check_detections(model: Any, detector: Any, channels: int, threshold: float) -> None:
    images = _images(CHECKED, channels)
    shapes = [(CHECKED[1] - 9 * i, CHECKED[2] - 5 * i) for i in range(len(images))]
    *found, image_index = _run(model, images=images, sizes=torch.tensor(shapes).float())
    head, cfg = detector.bbox_head, copy.deepcopy(detector.bbox_head.test_cfg)
    cfg.score_thr = threshold
    metas = [dict(img_shape=shape) for shape in shapes]
    with torch.no_grad():
        expected = head.predict_by_feat(
            *head(detector.extract_feat(images)), batch_img_metas=metas, cfg=cfg
        )
    for i, theirs in enumerate(expected):
        boxes, scores, labels = (column[image_index == i] for column in found)
        same = (
            ((boxes[:, None] - theirs.bboxes).abs().amax(-1) < 0.05)
            & ((scores[:, None] - theirs.scores).abs() < TOLERANCE)
            & (labels[:, None] == theirs.labels)
        )
        # Rounding can swap two scores that all but tie, and so change a few of NMS's choices.
        if same.any(0).sum() < 0.95 * max(len(boxes), len(theirs)):
            raise _mismatch('detections')


def _images(shape: tuple[int, int, int], channels: int) -> Tensor:
    batch, height, width = shape
    return torch.randn(batch, channels, height, width, generator=torch.Generator().manual_seed(0))


def _trace(network: nn.Module, inputs: dict[str, Tensor], outputs: Sequence[str]) -> Any:
    axes = {'images': {0: 'batch', 2: 'height', 3: 'width'}, 'sizes': {0: 'batch'}}
    program: Any = torch.onnx.export(
        network,
        tuple(inputs.values()),
        input_names=list(inputs),
        output_names=list(outputs),
        dynamic_shapes=tuple(axes[name] for name in inputs),
        opset_version=OPSET,
        dynamo=True,
        verbose=False,
    )
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    return model


def _run(model: Any, **inputs: Tensor) -> list[Tensor]:
    import onnx
    import onnxruntime

    onnx.checker.check_model(model)
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), providers=['CPUExecutionProvider']
    )
    return list(map(torch.from_numpy, session.run(None, {k: v.numpy() for k, v in inputs.items()})))


def _mismatch(name: str) -> InputError:
    return InputError(
        f"ONNX Runtime's {name} differ from PyTorch's at {CHECKED[1]}x{CHECKED[2]}, so nothing was "
        'written. Upgrade torch, onnxscript and onnxruntime, or remove custom layers.'
    )
