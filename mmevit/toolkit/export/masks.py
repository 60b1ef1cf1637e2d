"""RoIAlign and the mask head, in a form that ONNX can hold for any image."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .graph import INT64, Graph
from .onnx_model import trace

EXAMPLE_BOXES = torch.tensor([[1.0, 2, 30, 40]]).repeat(3, 1)  # for tracing


def has_plain_masks(owner: Any) -> bool:
    """Return whether the mask head of a detector or RoI head is one that can be exported."""
    from mmdet.models import FCNMaskHead  # slow to import

    is_plain = type(getattr(owner, 'mask_head', None)) is FCNMaskHead
    return is_plain and is_plain_extractor(owner.mask_roi_extractor)


def is_plain_extractor(extractor: Any) -> bool:
    from mmcv.ops import RoIAlign
    from mmdet.models import GenericRoIExtractor, SingleRoIExtractor

    layer = extractor.roi_layers[0]
    if type(layer) is not RoIAlign or layer.pool_mode != 'avg':
        return False
    if type(extractor) is GenericRoIExtractor:
        return extractor.aggregation == 'sum' and not (extractor.with_pre or extractor.with_post)
    return type(extractor) is SingleRoIExtractor


class PastedMasks(nn.Module):
    """Predict each object's mask, and stretch it over its box in the image."""

    def __init__(self, head: Any, threshold: float) -> None:
        super().__init__()
        self.head, self.threshold = head, threshold

    def forward(self, features: Tensor, labels: Tensor, boxes: Tensor, image: Tensor) -> Tensor:
        logits = self.head(features)
        channels = torch.zeros_like(labels) if self.head.class_agnostic else labels
        index = channels[:, None, None, None].expand(-1, 1, *logits.shape[2:])
        masks = logits.gather(1, index)[:, 0].sigmoid()
        x1, y1, x2, y2 = boxes.unbind(1)
        rows = _stretch(y1, y2, image.shape[0], masks.shape[1])
        columns = _stretch(x1, x2, image.shape[1], masks.shape[2])
        return rows @ masks @ columns.transpose(1, 2) >= self.threshold


def _stretch(start: Tensor, end: Tensor, pixels: int, cells: int) -> Tensor:
    """Return the bilinear weight of each mask cell in each pixel: (objects, pixels, cells)."""
    along = (torch.arange(pixels) + 0.5 - start[:, None]) / (end - start).clamp(min=1e-6)[:, None]
    return (1 - (along[..., None] * cells - 0.5 - torch.arange(cells)).abs()).clamp(min=0)


class MaskBranch:
    """The traced mask head of `owner`, which is a detector or an RoI head."""

    def __init__(self, owner: Any) -> None:
        self.extractor = owner.mask_roi_extractor
        any_count = {0: torch.export.Dim.DYNAMIC}
        self.pasting = trace(
            PastedMasks(owner.mask_head, owner.test_cfg.mask_thr_binary),
            dict(
                features=(example_features(self.extractor), any_count),
                labels=(torch.zeros(len(EXAMPLE_BOXES), dtype=torch.long), any_count),
                boxes=(EXAMPLE_BOXES, any_count),
                image=(torch.zeros(50, 60, 3, dtype=torch.uint8), {0: 'height', 1: 'width'}),
            ),
        )

    def masks(
        self, graph: Graph, maps: Sequence[str], boxes: str, labels: str, scale: str, image: str
    ) -> str:
        """Return (objects, H, W) at the size of `image`, which was resized by `scale`."""
        # Not every operator takes an empty batch, so one dummy object is added.
        boxes = graph.Concat([[0.0, 0, 1, 1]], boxes, axis=0)
        labels = graph.Concat([0], labels, axis=0)
        features = roi_features(graph, self.extractor, maps, boxes)
        inputs = features, labels, graph.Div(boxes, scale), image
        (masks,) = graph.include('mask_head', self.pasting, *inputs)
        return graph.Slice(masks, [1], [2**31])


def example_features(extractor: Any) -> Tensor:
    size = extractor.roi_layers[0].output_size
    return torch.zeros(len(EXAMPLE_BOXES), extractor.out_channels, *size)


def roi_features(graph: Graph, extractor: Any, maps: Sequence[str], boxes: str) -> str:
    """Return what mmdet's RoI extractor returns for the boxes of one image."""
    layers = list(zip(extractor.roi_layers, maps, strict=False))  # it reads only the first maps
    if not hasattr(extractor, 'finest_scale'):  # a GenericRoIExtractor
        return graph.Sum(*(_roi_align(graph, layer, level, boxes) for layer, level in layers))

    # Each box is cropped from the level that suits its size, as in the FPN paper's Eq. 1.
    sides = graph.Sub(graph.Slice(boxes, [2], [4], [1]), graph.Slice(boxes, [0], [2], [1]))
    side = graph.ReduceProd(graph.Sqrt(sides), [1])  # an area would overflow in fp16
    starts = [float(extractor.finest_scale * 2**i) for i in range(1, extractor.num_inputs)]
    passed = graph.Cast(graph.GreaterOrEqual(side, starts), to=INT64)
    levels = graph.ReduceSum(passed, [1], keepdims=0)
    rows = [graph.Squeeze(graph.NonZero(graph.Equal(levels, i)), [0]) for i in range(len(layers))]
    features = [
        _roi_align(graph, layer, level, graph.Gather(boxes, chosen))
        for (layer, level), chosen in zip(layers, rows, strict=True)
    ]
    _, order = graph.TopK(graph.Concat(*rows, axis=0), graph.Shape(levels), largest=0, outputs=2)
    return graph.Gather(graph.Concat(*features, axis=0), order)


def _roi_align(graph: Graph, layer: Any, level: str, boxes: str) -> str:
    return graph.RoiAlign(
        level,
        boxes,
        graph.Expand([0], graph.Shape(boxes, end=1)),  # all are in the first image
        output_height=layer.output_size[0],
        output_width=layer.output_size[1],
        spatial_scale=layer.spatial_scale,
        sampling_ratio=layer.sampling_ratio,
        coordinate_transformation_mode='half_pixel' if layer.aligned else 'output_half_pixel',
    )
