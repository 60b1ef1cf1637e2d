"""Assign anchors to thousands of ground-truth boxes with limited memory."""

from typing import Any

import torch
from mmdet.models.task_modules import AssignResult, MaxIoUAssigner
from mmengine.structures import InstanceData
from torch import nn

CHUNK = 2**24  # IoUs at a time. mmdet holds all of them, about eight times over


class ChunkedAssigner(MaxIoUAssigner):
    """Gives MaxIoUAssigner's result, and processes the boxes in chunks if there are many."""

    def __init__(self, stock: MaxIoUAssigner) -> None:
        self.__dict__.update(vars(stock))

    def assign(
        self, pred_instances: InstanceData, gt_instances: InstanceData, *args: Any, **options: Any
    ) -> AssignResult:
        priors, boxes = pred_instances.priors, gt_instances.bboxes
        step = max(CHUNK // max(len(priors), 1), 1)
        if len(boxes) <= step:
            return super().assign(pred_instances, gt_instances, *args, **options)

        best_iou = torch.full((len(priors),), -1.0, device=priors.device)
        best, claimed = (torch.zeros_like(best_iou, dtype=torch.long) for _ in range(2))
        for start in range(0, len(boxes), step):
            ious = self.iou_calculator(boxes[start : start + step], priors)
            iou, index = ious.max(0)
            best = torch.where(iou > best_iou, start + index + 1, best)  # boxes count from 1
            best_iou = torch.maximum(iou, best_iou)
            if self.match_low_quality:  # each box claims its best anchors, and the last box wins
                top = ious.amax(1, keepdim=True)
                is_claimed, place = ((ious == top) & (top >= self.min_pos_iou)).flip(0).max(0)
                claimed = torch.where(is_claimed, start + len(ious) - place, claimed)

        assigned = torch.where(best_iou < self.neg_iou_thr, 0, -1)  # background, or ignored
        assigned = torch.where(best_iou >= self.pos_iou_thr, best, assigned)
        assigned = torch.where(claimed > 0, claimed, assigned)
        labels = torch.where(assigned > 0, gt_instances.labels[(assigned - 1).clamp(min=0)], -1)
        return AssignResult(len(boxes), assigned, best_iou, labels)


def chunk_assigners(model: nn.Module) -> None:
    """Replace each MaxIoUAssigner that has the usual settings by a ChunkedAssigner."""
    for module in model.modules():
        stock = getattr(module, 'assigner', None)
        if type(stock) is MaxIoUAssigner and _is_usual(stock):
            module.assigner = ChunkedAssigner(stock)


def _is_usual(assigner: MaxIoUAssigner) -> bool:
    return (
        isinstance(assigner.neg_iou_thr, float)
        and assigner.gt_max_assign_all
        and assigner.ignore_iof_thr <= 0
        and assigner.gpu_assign_thr <= 0
        and assigner.perm_repeat_gt_cfg is None
    )
