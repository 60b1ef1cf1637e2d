"""Pretraining without labels: the backbone learns to predict a teacher's patch features."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.model import BaseModel
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from ...models.layers import mlp, to_nchw, to_nhwc
from .teacher import Teacher

STRIDE = 16  # of the grid on which student and teacher are compared
HINT_DEPTHS = {8: 1 / 3, 16: 2 / 3}  # by a map's stride, how far into the teacher its hint lies


class EViTDistiller(BaseModel):
    """A student backbone, with a projection head that only distillation uses.

    Args:
        backbone: The student's config.
        teacher: A model's name on the Hugging Face Hub, or a folder that holds one.
        mixup_prob: The fraction of images that are blended with another of their batch.
        hint_weight: The weight of a second loss, which matches the maps at strides 8 and 16 to
            the teacher's inner layers. Early stages then get a target of their own.
        data_preprocessor: It must output RGB, normalized as the detector will normalize it.
    """

    def __init__(
        self,
        backbone: dict,
        teacher: str,
        data_preprocessor: dict,
        mixup_prob: float = 0.5,
        hint_weight: float = 0.0,
    ) -> None:
        super().__init__(data_preprocessor)
        self.backbone = MODELS.build(backbone)
        self.teacher = Teacher(teacher)
        self.mixup_prob = mixup_prob
        width = self.teacher.width
        self.laterals = nn.ModuleList(nn.Linear(dim, width) for dim in self.backbone.out_channels)
        self.projector = mlp(width, width, width)
        self.hint_weight = hint_weight
        widths = dict(zip(self.backbone.out_strides, self.backbone.out_channels, strict=True))
        self.hinted = [stride for stride in HINT_DEPTHS if hint_weight and stride in widths]
        self.hints = nn.ModuleList(nn.Linear(widths[stride], width) for stride in self.hinted)

    def forward(self, inputs: Tensor, data_samples: Any = None, mode: str = 'tensor') -> Any:
        if mode == 'loss':
            return self.losses(self.mixup(inputs))
        if mode == 'predict':
            columns = (self.pixels(inputs), self.features(inputs).float(), self.targets(inputs))
            return [
                dict(image=image, student=student, teacher=teacher)
                for image, student, teacher in zip(*columns, strict=True)
            ]
        return self.features(inputs)

    def losses(self, images: Tensor) -> dict[str, Tensor]:
        maps, grid = self.backbone(images), teacher_grid(images)
        depths = [HINT_DEPTHS[stride] for stride in self.hinted]
        target, *inner = self.teacher.features(self.pixels(images), grid, depths)
        features = self.projector(fused(self.laterals, maps, grid))
        losses = {'loss_features': F.mse_loss(features.float(), target)}
        by_stride = dict(zip(self.backbone.out_strides, maps, strict=True))
        for stride, hint, wanted in zip(self.hinted, self.hints, inner, strict=True):
            given = hint(_resized(to_nhwc(by_stride[stride]), grid)).float()
            losses[f'loss_stride{stride}'] = self.hint_weight * F.mse_loss(given, wanted)
        return losses

    def features(self, images: Tensor) -> Tensor:
        return self.projector(fused(self.laterals, self.backbone(images), teacher_grid(images)))

    def targets(self, images: Tensor) -> Tensor:
        return self.teacher(self.pixels(images), teacher_grid(images))

    def pixels(self, images: Tensor) -> Tensor:
        """Undo the student's normalization, which need not be the teacher's."""
        return (images * self.data_preprocessor.std + self.data_preprocessor.mean) / 255

    def mixup(self, images: Tensor) -> Tensor:
        """Blend images in pairs. No labels are needed, as the teacher sees the blend too."""
        weight, chance = torch.rand(2, len(images), 1, 1, 1, device=images.device)
        return images.lerp(images.roll(1, 0), weight * 0.5 * (chance < self.mixup_prob))


def fused(laterals: nn.ModuleList, maps: Sequence[Tensor], grid: tuple[int, int]) -> Tensor:
    """Sum the student's maps on the teacher's grid: (B, H / 16, W / 16, width)."""
    levels = [
        _resized(lateral(to_nhwc(level)), grid)
        for lateral, level in zip(laterals, maps, strict=True)
    ]
    return sum(levels[1:], levels[0])


def teacher_grid(images: Tensor) -> tuple[int, int]:
    return images.shape[2] // STRIDE, images.shape[3] // STRIDE


def _resized(x: Tensor, grid: tuple[int, int]) -> Tensor:
    if x.shape[1] >= grid[0]:
        return to_nhwc(F.avg_pool2d(to_nchw(x), x.shape[1] // grid[0]))
    return to_nhwc(F.interpolate(to_nchw(x), grid, mode='bilinear'))
