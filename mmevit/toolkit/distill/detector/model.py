"""A detector that trains on boxes while its backbone is still distilled from a teacher."""

from typing import Any

import torch
from mmdet.models import GFL
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from torch import Tensor, nn

from ....checkpoints.weights import read_weights
from ....models.layers import mlp
from ..distiller import fused, teacher_grid
from .teacher_maps import view_targets


@MODELS.register_module()
class EViTDistillingGFL(GFL):
    """GFL with a feature distillation loss, which slows overfitting on a few thousand images.

    Args:
        teacher_width: The channels of the maps that `EViTLoadTeacherMap` gives.
        feature_weight: The weight of the loss on those maps.
        **options: The arguments of GFL.
    """

    def __init__(self, teacher_width: int, feature_weight: float, **options: Any) -> None:
        super().__init__(**options)
        self.feature_weight = feature_weight
        widths = self.backbone.out_channels
        self.laterals = nn.ModuleList(nn.Linear(width, teacher_width) for width in widths)
        self.projector = mlp(teacher_width, teacher_width, teacher_width)

    def init_weights(self) -> None:
        """Also load the projection head, which a distilled backbone's file holds."""
        super().init_weights()
        if file := self.backbone.pretrained_file:
            state = read_weights(file).state
            head = {k: v for k, v in state.items() if k.startswith(('laterals.', 'projector.'))}
            self.load_state_dict(head, strict=False)

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict[str, Any]:
        maps, grid = self.backbone(batch_inputs), teacher_grid(batch_inputs)
        losses = self.bbox_head.loss(self.neck(maps), batch_data_samples)
        given = self.projector(fused(self.laterals, maps, grid)).float()
        targets = [view_targets(sample, grid) for sample in batch_data_samples]
        wanted, is_image = (torch.stack(x).to(given.device) for x in zip(*targets, strict=True))
        errors = (given - wanted).square().mean(-1)
        error = (errors * is_image).sum() / is_image.sum()
        return losses | {'loss_features': self.feature_weight * error}
