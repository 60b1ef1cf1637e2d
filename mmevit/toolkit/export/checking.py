"""Check an exported graph against PyTorch, at another input size than the traced one."""

from typing import Any

import torch
from mmdet.structures import DetDataSample
from mmengine.config import Config
from torch import Tensor

from ...config.detection import resize_step, scale_of
from ...utils.errors import InputError
from .onnx_model import random_images, run_onnx

CHECKING = 'Checking it against PyTorch at a second input size.'
CHECKED_SHAPE = (3, 173, 235)  # batch, height, width
TOLERANCE = 1e-3
TIE = 1e-5  # the relative difference below which two scores are tied


def check_on_an_image(model: Any, detector: Any, cfg: Config) -> None:
    """Use an image that needs no resizing, since OpenCV's resizing rounds differently."""
    width, height = scale_of(cfg) or (0, 0)
    if resize_step(cfg).get('keep_ratio'):
        width, height = max(width, height), min(width, height, CHECKED_SHAPE[1])
    seeded = torch.Generator().manual_seed(0)
    rgb = torch.randint(256, (height, width, 3), dtype=torch.uint8, generator=seeded)
    boxes, scores, labels, *_ = run_onnx(model, picture=rgb)

    meta = dict(img_shape=(height, width), ori_shape=(height, width), scale_factor=(1.0, 1.0))
    batch = dict(inputs=[rgb.flip(2).permute(2, 0, 1)], data_samples=[DetDataSample(metainfo=meta)])
    with torch.no_grad():
        check_same_detections(boxes, scores, labels, detector.test_step(batch)[0].pred_instances)


def check_on_tensors(model: Any, detector: Any, cfg: Config) -> None:
    images, head = random_images(CHECKED_SHAPE, detector.backbone.in_channels), detector.bbox_head
    shapes = [(CHECKED_SHAPE[1] - 9 * i, CHECKED_SHAPE[2] - 5 * i) for i in range(len(images))]
    *found, image_index = run_onnx(model, images=images, sizes=torch.tensor(shapes).float())
    metas = [dict(img_shape=shape) for shape in shapes]
    with torch.no_grad():
        expected = head.predict_by_feat(*head(detector.extract_feat(images)), batch_img_metas=metas)
    for i, theirs in enumerate(expected):
        boxes, scores, labels = (column[image_index == i] for column in found)
        check_same_detections(boxes, scores, labels, theirs)


def check_same_detections(boxes: Tensor, scores: Tensor, labels: Tensor, expected: Any) -> None:
    same = (
        ((boxes[:, None] - expected.bboxes).abs().amax(-1) < 0.05)
        & ((scores[:, None] - expected.scores).abs() < TOLERANCE)
        & (labels[:, None] == expected.labels)
    )
    # Rounding can swap two nearly equal scores, and so change a few of NMS's choices.
    if same.any(0).sum() >= 0.95 * max(len(boxes), len(expected)):
        return
    # Among many ties, the two keep different boxes. Only the scores above and at the tie can agree.
    theirs = expected.scores.sort(descending=True).values
    is_tied = -theirs.diff() <= TIE * theirs[1:]
    if is_tied.sum() < max(0.05 * len(theirs), 1) or not len(scores):
        raise mismatch('detections')
    first_tie = theirs[1:][is_tied][0]
    is_clear = expected.scores > first_tie * (1 + 2 * TIE)
    if not same.any(0)[is_clear].all() or (scores - first_tie).abs().min() >= TOLERANCE:
        raise mismatch('detections')


def mismatch(name: str) -> InputError:
    return InputError(
        f"ONNX Runtime's {name} differ from PyTorch's, so nothing was written. "
        'Upgrade torch, onnxscript and onnxruntime, or remove custom layers.'
    )
