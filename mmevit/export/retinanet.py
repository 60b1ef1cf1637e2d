"""RetinaNet's post-processing, in a form that ONNX can hold for any batch and image size."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class RetinaCandidates(nn.Module):
    """Everything before NMS: each level's best (anchor, class) pairs, decoded and clipped."""

    def __init__(self, detector: Any) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, images: Tensor, sizes: Tensor) -> tuple[Tensor, ...]:
        head = self.detector.bbox_head
        outputs = zip(*head(self.detector.extract_feat(images)), strict=True)
        levels = [self._level(i, logits, deltas) for i, (logits, deltas) in enumerate(outputs)]
        boxes, scores, labels = (torch.cat(parts, 1) for parts in zip(*levels, strict=True))

        boxes = torch.minimum(boxes.clamp(min=0), sizes.flip(1).repeat(1, 2)[:, None])
        sides = boxes[..., 2:] - boxes[..., :2]
        scores = scores * (sides.amin(-1) > head.test_cfg.get('min_bbox_size', -1))
        # Moved apart by class, so that one NMS keeps the best boxes of the whole image.
        apart = boxes + labels[..., None] * (sizes.amax(1) + 1)[:, None, None]
        return boxes, scores, labels, apart, scores[:, None]

    def _level(self, level: int, logits: Tensor, deltas: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        head = self.detector.bbox_head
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
        deltas = deltas.permute(0, 2, 3, 1).flatten(1).unflatten(1, (-1, 4))  # (B, H W anchors, 4)
        deltas = deltas.gather(1, anchor[..., None].expand(-1, -1, 4))
        boxes = head.bbox_coder.decode(priors.flatten(0, 1), deltas.flatten(0, 1))
        return boxes.reshape(priors.shape), scores, labels


CANDIDATES = ['all_boxes', 'all_scores', 'all_labels', 'nms_boxes', 'nms_scores']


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
