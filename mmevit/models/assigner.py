"""ATSS label assignment that leaves no object without a positive location."""

from typing import Any

import torch
from mmdet.models.task_modules import AssignResult, ATSSAssigner
from mmdet.structures.bbox import bbox_overlaps
from mmengine.structures import InstanceData
from torch import Tensor


class EViTATSSAssigner(ATSSAssigner):
    """Takes the arguments of ATSSAssigner.

    ATSS only accepts anchors whose center lies inside the box, so a thin or tiny object that lies
    between the centers is trained as background. Here such an object gets one more anchor.

    Args:
        reach: The largest distance that the head can predict from an anchor's center to a side of
            the box, in anchor widths. For GFL this is `reg_max / octave_base_scale`.
    """

    def __init__(self, topk: int, reach: float, **options: Any) -> None:
        super().__init__(topk, **options)
        self.reach = reach

    def assign(
        self,
        pred_instances: InstanceData,
        num_level_priors: list[int],
        gt_instances: InstanceData,
        gt_instances_ignore: InstanceData | None = None,
    ) -> AssignResult:
        result = super().assign(pred_instances, num_level_priors, gt_instances, gt_instances_ignore)
        anchors = pred_instances.priors[:, :4]
        positives = torch.bincount(result.gt_inds.clamp(min=0), minlength=result.num_gts + 1)[1:]
        for index in (positives == 0).nonzero().flatten().tolist():
            is_free = result.gt_inds == 0
            if not is_free.any():
                break
            chosen = self._best_anchor(anchors, is_free, gt_instances.bboxes[index])
            result.gt_inds[chosen] = index + 1  # 0 is the background
            result.labels[chosen] = gt_instances.labels[index]
        return result

    def _best_anchor(self, anchors: Tensor, is_free: Tensor, box: Tensor) -> Tensor:
        """The index of the free anchor that can reach the highest IoU, and the nearest of those."""
        centers = (anchors[:, :2] + anchors[:, 2:]) / 2
        reach = self.reach * (anchors[:, 2:] - anchors[:, :2])
        # A predicted box always contains its anchor's center.
        top_left = box[:2].clamp(centers - reach, centers)
        bottom_right = box[2:].clamp(centers, centers + reach)
        ious = bbox_overlaps(torch.cat([top_left, bottom_right], 1), box[None])[:, 0]
        ious = ious.masked_fill(~is_free, -1)
        distances = (centers - (box[:2] + box[2:]) / 2).norm(dim=1)
        return distances.masked_fill(ious < ious.max(), torch.inf).argmin()
