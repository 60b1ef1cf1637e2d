"""GFL with a mask head on its boxes, as CenterMask adds one to FCOS."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models import GFL
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from mmdet.structures.bbox import bbox2roi
from mmdet.structures.mask import mask_target
from mmengine.config import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor, nn


class EViTMaskGFL(GFL):
    """Instance segmentation whose backbone, neck and box head can all come from a trained GFL.

    The mask head trains on the ground-truth boxes, and predicts on the detected ones.

    Args:
        mask_roi_extractor: The config of the RoI extractor, which crops the neck's first maps.
        mask_head: The config of an `FCNMaskHead`. Its `num_classes` is that of the box head.
        box_jitter: In training, each side of a box moves by up to this fraction of its size,
            since detected boxes are not exact either.
        masks_per_img: The most objects of an image that train the mask head in one step.
        **options: The arguments of mmdet's `GFL`. `test_cfg` also takes `mask_thr_binary`.
    """

    def __init__(
        self,
        mask_roi_extractor: dict,
        mask_head: dict,
        box_jitter: float = 0.05,
        masks_per_img: int = 8,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.box_jitter, self.masks_per_img = box_jitter, masks_per_img
        self.mask_roi_extractor = MODELS.build(mask_roi_extractor)
        self.mask_head = MODELS.build(dict(mask_head, num_classes=self.bbox_head.num_classes))

    def init_weights(self) -> None:
        if self.is_init:
            return
        super().init_weights()
        # mmdet's fan-out rule gives a single output channel huge weights, and their gradients
        # would disturb the pretrained layers.
        nn.init.normal_(self.mask_head.conv_logits.weight, std=0.01)

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict:
        """Return GFL's losses and `loss_mask`."""
        maps = self.extract_feat(batch_inputs)
        losses = self.bbox_head.loss(maps, batch_data_samples)
        instances = [sample.gt_instances for sample in batch_data_samples]
        return losses | dict(loss_mask=self._mask_loss(maps, instances))

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True
    ) -> SampleList:
        """Return the samples with `pred_instances`, which has `masks` as Mask R-CNN's has."""
        maps = self.extract_feat(batch_inputs)
        # The boxes stay in the input's pixels until the mask head has cropped them.
        results = self.bbox_head.predict(maps, batch_data_samples, rescale=False)
        logits = self._mask_logits(maps, [each.bboxes for each in results])
        results = self.mask_head.predict_by_feat(
            logits.split([len(each) for each in results]),
            results,
            [sample.metainfo for sample in batch_data_samples],
            self.test_cfg,
            rescale=rescale,
        )
        return self.add_pred_to_datasample(batch_data_samples, results)

    def _mask_logits(self, maps: Sequence[Tensor], boxes: list[Tensor]) -> Tensor:
        """Return (boxes, classes or 1, H, W) for the boxes of all images."""
        levels = [x.float() for x in maps[: self.mask_roi_extractor.num_inputs]]  # for RoIAlign
        return self.mask_head(self.mask_roi_extractor(levels, bbox2roi(boxes).float())).float()

    def _mask_loss(self, maps: Sequence[Tensor], instances: list[InstanceData]) -> Tensor:
        rows = [
            torch.randperm(len(gt), device=gt.bboxes.device)[: self.masks_per_img]
            for gt in instances
        ]
        boxes = [self._jittered(gt, chosen) for gt, chosen in zip(instances, rows, strict=True)]
        logits = self._mask_logits(maps, boxes)
        if not len(logits):
            return logits.sum()  # zero, with a gradient for every parameter, which DDP needs
        cfg = ConfigDict(mask_size=tuple(logits.shape[2:]))
        targets = mask_target(boxes, rows, [gt.masks for gt in instances], cfg)
        labels = torch.cat([gt.labels[chosen] for gt, chosen in zip(instances, rows, strict=True)])
        channels = torch.zeros_like(labels) if self.mask_head.class_agnostic else labels
        return self.mask_head.loss_mask(logits, targets, channels)

    def _jittered(self, gt: InstanceData, rows: Tensor) -> Tensor:
        """Return the boxes in these rows, moved at random and clipped to the image."""
        boxes = gt.bboxes[rows]
        sizes = (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2)
        moved = boxes + sizes * torch.empty_like(boxes).uniform_(-self.box_jitter, self.box_jitter)
        return moved.clamp(min=0).minimum(boxes.new_tensor([gt.masks.width, gt.masks.height] * 2))
