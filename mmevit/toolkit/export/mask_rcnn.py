"""Mask R-CNN's two stages, in a form that ONNX can hold for any image."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .dense import anchor_candidates, apart, clipped
from .graph import INT64, Graph
from .onnx_model import TRACED, random_images, trace

EXAMPLES = 3  # regions, for tracing


def is_plain_mask_rcnn(detector: Any) -> bool:
    from mmdet.models import ConvFCBBoxHead, FCNMaskHead, RPNHead, StandardRoIHead  # slow to import

    head = getattr(detector, 'roi_head', None)
    if head is None:
        return False
    if type(head) is not StandardRoIHead or type(detector.rpn_head) is not RPNHead:
        return False
    has_plain_masks = head.with_mask and type(head.mask_head) is FCNMaskHead
    has_plain_boxes = isinstance(head.bbox_head, ConvFCBBoxHead) and not head.with_shared_head
    return has_plain_masks and has_plain_boxes


class Proposals(nn.Module):
    """The pyramid, and the RPN's best anchors before NMS."""

    def __init__(self, detector: Any) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, images: Tensor, sizes: Tensor) -> tuple[Tensor, ...]:
        maps = self.detector.extract_feat(images)
        boxes, scores, _, levels = anchor_candidates(self.detector.rpn_head, maps, sizes)
        return boxes[0], scores[0], apart(boxes, levels, sizes)[0], *maps


class RegionBoxes(nn.Module):
    """A box and a score for each pair of a region and a class."""

    def __init__(self, head: Any) -> None:
        super().__init__()
        self.head = head

    def forward(self, features: Tensor, regions: Tensor, sizes: Tensor) -> tuple[Tensor, ...]:
        logits, deltas = self.head(features)
        scores = logits.softmax(-1)[:, :-1]  # the last is the background
        shape = (*scores.shape, 4)
        deltas = deltas.unflatten(1, (-1, 4)).expand(shape).flatten(0, 1)
        boxes = self.head.bbox_coder.decode(regions[:, None].expand(shape).flatten(0, 1), deltas)
        boxes = clipped(boxes[None], sizes)
        labels = torch.arange(scores.shape[1]).expand(scores.shape).flatten()
        return boxes[0], scores.flatten(), labels, apart(boxes, labels[None], sizes)[0]


class PastedMasks(nn.Module):
    """Each object's mask, stretched over its box in the image."""

    def __init__(self, head: Any, threshold: float) -> None:
        super().__init__()
        self.head, self.threshold = head, threshold

    def forward(self, features: Tensor, labels: Tensor, boxes: Tensor, picture: Tensor) -> Tensor:
        logits = self.head(features)
        channels = torch.zeros_like(labels) if self.head.class_agnostic else labels
        index = channels[:, None, None, None].expand(-1, 1, *logits.shape[2:])
        masks = logits.gather(1, index)[:, 0].sigmoid()
        x1, y1, x2, y2 = boxes.unbind(1)
        rows = _stretch(y1, y2, picture.shape[0], masks.shape[1])
        columns = _stretch(x1, x2, picture.shape[1], masks.shape[2])
        return rows @ masks @ columns.transpose(1, 2) >= self.threshold


def _stretch(start: Tensor, end: Tensor, pixels: int, cells: int) -> Tensor:
    """The bilinear weight of each cell in each pixel: (objects, pixels, cells)."""
    share = (torch.arange(pixels) + 0.5 - start[:, None]) / (end - start).clamp(min=1e-6)[:, None]
    return (1 - (share[..., None] * cells - 0.5 - torch.arange(cells)).abs()).clamp(min=0)


class MaskRCNNParts:
    def __init__(self, detector: Any) -> None:
        self.detector, head = detector, detector.roi_head
        sizes = torch.full((1, 2), 256.0)
        boxes = torch.tensor([[1.0, 2, 30, 40]]).repeat(EXAMPLES, 1)
        each = {0: torch.export.Dim.DYNAMIC}

        images = (random_images((1, *TRACED[1:]), 3), {2: 'height', 3: 'width'})
        self.proposals = trace(Proposals(detector), dict(images=images, sizes=(sizes, {})))
        features = _example(head.bbox_roi_extractor)
        inputs = dict(features=(features, each), regions=(boxes, each), sizes=(sizes, {}))
        self.boxes = trace(RegionBoxes(head.bbox_head), inputs)
        self.pasting = trace(
            PastedMasks(head.mask_head, head.test_cfg.mask_thr_binary),
            dict(
                features=(_example(head.mask_roi_extractor), each),
                labels=(torch.zeros(EXAMPLES, dtype=torch.long), each),
                boxes=(boxes, each),
                picture=(torch.zeros(50, 60, 3, dtype=torch.uint8), {0: 'height', 1: 'width'}),
            ),
        )

    def candidates(self, graph: Graph, images: str, size: str) -> list[str]:
        boxes, scores, separated, *self.maps = graph.include(
            'network', self.proposals, images, size
        )
        cfg = self.detector.rpn_head.test_cfg
        kept = graph.nms(separated, scores, cfg.max_per_img, cfg.nms.iou_threshold, 0.0)
        regions = graph.Gather(boxes, kept)
        features = _roi_align(graph, self.detector.roi_head.bbox_roi_extractor, self.maps, regions)
        found = graph.include('box_head', self.boxes, features, regions, size)
        return [graph.Unsqueeze(column, [0]) for column in found]

    def masks(self, graph: Graph, boxes: str, labels: str, placed: str, picture: str) -> str:
        # Not every operator takes an empty batch, so a spare object goes along.
        boxes, placed = (graph.Concat([[0.0, 0, 1, 1]], x, axis=0) for x in (boxes, placed))
        features = _roi_align(graph, self.detector.roi_head.mask_roi_extractor, self.maps, boxes)
        labels = graph.Concat([0], labels, axis=0)
        (masks,) = graph.include('mask_head', self.pasting, features, labels, placed, picture)
        return graph.Slice(masks, [1], [2**31])


def _example(extractor: Any) -> Tensor:
    return torch.zeros(EXAMPLES, extractor.out_channels, *extractor.roi_layers[0].output_size)


def _roi_align(graph: Graph, extractor: Any, maps: Sequence[str], boxes: str) -> str:
    """Each box from the level that suits its size, as in the FPN paper's Eq. 1."""
    sides = graph.Sub(graph.Slice(boxes, [2], [4], [1]), graph.Slice(boxes, [0], [2], [1]))
    side = graph.Sqrt(graph.ReduceProd(sides, [1], keepdims=0))
    starts = [float(extractor.finest_scale * 2**i) for i in range(1, extractor.num_inputs)]
    passed = graph.Cast(graph.GreaterOrEqual(graph.Unsqueeze(side, [1]), starts), to=INT64)
    levels = graph.ReduceSum(passed, [1], keepdims=0)

    rows, features = [], []
    for level, layer in enumerate(extractor.roi_layers):
        rows.append(graph.rows_where(graph.Equal(levels, level)))
        mode = 'half_pixel' if layer.aligned else 'output_half_pixel'
        features.append(
            graph.RoiAlign(
                maps[level],
                graph.Gather(boxes, rows[-1]),
                graph.Mul(rows[-1], 0),  # all lie in the one image
                output_height=layer.output_size[0],
                output_width=layer.output_size[1],
                spatial_scale=layer.spatial_scale,
                sampling_ratio=layer.sampling_ratio,
                coordinate_transformation_mode=mode,
            )
        )
    _, order = graph.TopK(graph.Concat(*rows, axis=0), graph.Shape(levels), largest=0, outputs=2)
    return graph.Gather(graph.Concat(*features, axis=0), order)
