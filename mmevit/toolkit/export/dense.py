"""The boxes of RetinaNet's and GFL's heads, in a form that ONNX can hold for any input size."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...utils.errors import InputError
from .graph import Graph
from .masks import MaskBranch, has_plain_masks
from .onnx_model import IMAGE_AXES, TRACED_SHAPE, random_images, trace


class Candidates(NamedTuple):
    """The names of a graph's values after class-wise NMS."""

    boxes: str  # (B, N, 4)
    scores: str  # (B, N), with 0 for the suppressed boxes
    labels: str  # (B, N)
    maps: Sequence[str]  # the feature maps that a mask head reads


def is_dense(detector: Any) -> bool:
    from mmdet.models import GFLHead, RetinaHead  # slow to import

    if hasattr(detector, 'mask_head') and not has_plain_masks(detector):
        return False
    return type(getattr(detector, 'bbox_head', None)) in (RetinaHead, GFLHead)


def check_nms(test_cfg: Any) -> None:
    is_plain = set(test_cfg.nms) == {'type', 'iou_threshold'} and test_cfg.nms.type == 'nms'
    if not is_plain or test_cfg.get('nms_pre', 1) < 1:
        raise InputError(
            "Export needs nms=dict(type='nms', iou_threshold=...) and nms_pre above 0."
        )


class DenseBoxes(nn.Module):
    """Return the boxes, scores and labels before NMS, and then the maps that a mask head reads."""

    def __init__(self, detector: Any) -> None:
        super().__init__()
        self.detector = detector
        extractor = getattr(detector, 'mask_roi_extractor', None)
        self.mask_levels = extractor.num_inputs if extractor else 0

    def forward(self, images: Tensor, sizes: Tensor) -> tuple[Tensor, ...]:
        maps = self.detector.extract_feat(images)
        boxes, scores, labels, _ = anchor_candidates(self.detector.bbox_head, maps, sizes)
        return boxes, scores, labels, *maps[: self.mask_levels]


class TracedDenseDetector:
    def __init__(self, detector: Any, is_batched: bool) -> None:
        self.detector, batch = detector, TRACED_SHAPE[0] if is_batched else 1
        axes = {axis: name for axis, name in IMAGE_AXES.items() if axis or is_batched}
        images = random_images((batch, *TRACED_SHAPE[1:]), detector.backbone.in_channels)
        # The exporter finds that this axis is the images' batch, and warns if it is named again.
        sizes = (torch.full((batch, 2), 256.0), {0: torch.export.Dim.DYNAMIC} if is_batched else {})
        self.network = trace(DenseBoxes(detector), dict(images=(images, axes), sizes=sizes))
        self.mask_branch = MaskBranch(detector) if hasattr(detector, 'mask_head') else None

    def candidates(self, graph: Graph, images: str, sizes: str, score_thr: float) -> Candidates:
        boxes, scores, labels, *maps = graph.include('network', self.network, images, sizes)
        head = self.detector.bbox_head
        by_class = graph.by_group(scores, labels, head.cls_out_channels)
        limit, iou_thr = head.test_cfg.max_per_img, head.test_cfg.nms.iou_threshold
        return Candidates(
            boxes, graph.nms(boxes, by_class, limit, iou_thr, score_thr), labels, maps
        )


def anchor_candidates(head: Any, maps: Sequence[Tensor], sizes: Tensor) -> tuple[Tensor, ...]:
    """Return the boxes, scores, labels and levels of each level's best (anchor, class) pairs."""
    outputs = zip(*head(maps), strict=True)
    found = [_level(head, i, logits, deltas) for i, (logits, deltas) in enumerate(outputs)]
    boxes, scores, labels = (torch.cat(parts, 1) for parts in zip(*found, strict=True))
    levels = torch.arange(len(found) * head.test_cfg.nms_pre)[None] // head.test_cfg.nms_pre

    boxes = clipped(boxes, sizes)
    sides = boxes[..., 2:] - boxes[..., :2]
    scores = scores * (sides.amin(-1) > head.test_cfg.get('min_bbox_size', -1))
    return boxes, scores, labels, levels


def clipped(boxes: Tensor, sizes: Tensor) -> Tensor:
    return torch.minimum(boxes.clamp(min=0), sizes.flip(1).repeat(1, 2)[:, None])


def _level(head: Any, level: int, logits: Tensor, deltas: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    count, classes, anchors = head.test_cfg.nms_pre, head.cls_out_channels, head.num_base_priors
    width = logits.shape[3]
    scores = logits.permute(0, 2, 3, 1).flatten(1).sigmoid()  # (B, H W anchors classes)
    scores, best = F.pad(scores, (0, count)).topk(count)  # a small level has too few
    best = best * (scores > 0)

    anchor, labels = best // classes, best % classes
    y = anchor // anchors // width
    x = anchor // anchors - y * width  # the exporter has no remainder by a dynamic size
    stride_x, stride_y = head.prior_generator.strides[level]
    shifts = torch.stack([x * stride_x, y * stride_y] * 2, -1)
    priors = head.prior_generator.base_anchors[level][anchor % anchors] + shifts
    values = deltas.shape[1] // anchors  # for one box
    deltas = deltas.permute(0, 2, 3, 1).flatten(1).unflatten(1, (-1, values))
    deltas = deltas.gather(1, anchor[..., None].expand(-1, -1, values))
    if hasattr(head, 'integral'):  # GFL gives a distribution of the distance to each side
        distances = (deltas.unflatten(2, (4, -1)).softmax(3) * head.integral.project).sum(3)
        signed = distances * stride_x * torch.tensor([-1.0, -1.0, 1.0, 1.0])
        return (priors[..., :2] + priors[..., 2:]).repeat(1, 1, 2) / 2 + signed, scores, labels
    boxes = head.bbox_coder.decode(priors.flatten(0, 1), deltas.flatten(0, 1))
    return boxes.reshape(priors.shape), scores, labels
