"""Mask R-CNN's two stages, in a form that ONNX can hold for any image."""

from typing import Any

import torch
from torch import Tensor, nn

from .dense import Candidates, anchor_candidates, clipped
from .graph import Graph
from .masks import (
    EXAMPLE_BOXES,
    MaskBranch,
    example_features,
    has_plain_masks,
    is_plain_extractor,
    roi_features,
)
from .onnx_model import TRACED_SHAPE, random_images, trace


def is_plain_mask_rcnn(detector: Any) -> bool:
    from mmdet.models import ConvFCBBoxHead, RPNHead, StandardRoIHead  # slow to import

    head: Any = getattr(detector, 'roi_head', None)
    if type(head) is not StandardRoIHead or type(detector.rpn_head) is not RPNHead:
        return False
    has_plain_boxes = isinstance(head.bbox_head, ConvFCBBoxHead) and not head.with_shared_head
    return has_plain_boxes and is_plain_extractor(head.bbox_roi_extractor) and has_plain_masks(head)


class Proposals(nn.Module):
    """Return the RPN's boxes, scores and levels before NMS, and then the feature maps."""

    def __init__(self, detector: Any) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, images: Tensor, sizes: Tensor) -> tuple[Tensor, ...]:
        maps = self.detector.extract_feat(images)
        boxes, scores, _, levels = anchor_candidates(self.detector.rpn_head, maps, sizes)
        return boxes, scores, levels, *maps


class RegionBoxes(nn.Module):
    """Return a box, a score and a label for each class and region, as (classes, regions, ...)."""

    def __init__(self, head: Any) -> None:
        super().__init__()
        self.head = head

    def forward(self, features: Tensor, regions: Tensor, sizes: Tensor) -> tuple[Tensor, ...]:
        logits, deltas = self.head(features)
        scores = logits.softmax(-1)[:, :-1]  # the last is the background
        shape = (*scores.shape, 4)
        deltas = deltas.unflatten(1, (-1, 4)).expand(shape).flatten(0, 1)
        boxes = self.head.bbox_coder.decode(regions[:, None].expand(shape).flatten(0, 1), deltas)
        boxes = clipped(boxes[None], sizes).reshape(shape)
        labels = torch.arange(scores.shape[1]).expand(scores.shape)
        return boxes.transpose(0, 1), scores.T, labels.T


class TracedMaskRCNN:
    def __init__(self, detector: Any) -> None:
        self.detector, head = detector, detector.roi_head
        images = (random_images((1, *TRACED_SHAPE[1:]), 3), {2: 'height', 3: 'width'})
        sizes: tuple[Tensor, dict] = (torch.full((1, 2), 256.0), {})
        self.proposals = trace(Proposals(detector), dict(images=images, sizes=sizes))
        features = example_features(head.bbox_roi_extractor)
        any_count = {0: torch.export.Dim.DYNAMIC}
        inputs = dict(features=(features, any_count), regions=(EXAMPLE_BOXES, any_count))
        self.boxes = trace(RegionBoxes(head.bbox_head), dict(inputs, sizes=sizes))
        self.mask_branch = MaskBranch(head)

    def candidates(self, graph: Graph, images: str, size: str, score_thr: float) -> Candidates:
        boxes, scores, levels, *maps = graph.include('network', self.proposals, images, size)
        rpn, head = self.detector.rpn_head.test_cfg, self.detector.roi_head
        by_level = graph.by_group(scores, levels, len(maps))
        kept = graph.nms(boxes, by_level, rpn.max_per_img, rpn.nms.iou_threshold, 0.0)
        regions = graph.GatherND(boxes, graph.top_k(kept, rpn.max_per_img))

        features = roi_features(graph, head.bbox_roi_extractor, maps, regions)
        boxes, scores, labels = graph.include('box_head', self.boxes, features, regions, size)
        # Each class has its own boxes, so NMS takes the classes as its batch.
        limit, iou_thr = head.test_cfg.max_per_img, head.test_cfg.nms.iou_threshold
        scores = graph.nms(boxes, graph.Unsqueeze(scores, [1]), limit, iou_thr, score_thr)
        scores, labels = graph.Reshape(scores, [1, -1]), graph.Reshape(labels, [1, -1])
        return Candidates(graph.Reshape(boxes, [1, -1, 4]), scores, labels, maps)
