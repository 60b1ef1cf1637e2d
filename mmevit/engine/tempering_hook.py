"""Soften sharp attention heads, whose gradient spikes would spoil fine-tuning.

Only a network without `fovea_norms` needs this, as nothing bounds its deep fovea's logits.
"""

from copy import deepcopy
from typing import Any

import torch
import torch.nn.functional as F
from mmengine import dist
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from torch import Tensor, nn

from ..models.attention import logit_spreads

VIEWS = 16
WIDEST = 2.0  # the standard deviation of a query's logits, on average
MOST_HARM = 1.01  # to the loss: a long distillation may have a use for its sharp heads


@HOOKS.register_module()
class EViTTemperingHook(Hook):
    """Soften the sharpest attention heads after the last step, unless that raises the loss."""

    @torch.no_grad()
    def after_train_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if not self.is_last_train_iter(runner):
            return
        model = getattr(runner.model, 'module', runner.model).eval()
        images = model.data_preprocessor(data_batch)['inputs'][:VIEWS]
        targets, before = model.targets(images), deepcopy(model.backbone.state_dict())

        def loss() -> Tensor:
            value = F.mse_loss(model.features(images), targets)
            dist.all_reduce(value, 'mean')
            return value

        limit = MOST_HARM * loss()
        temper(model.backbone, images)
        if loss() > limit:
            model.backbone.load_state_dict(before)
        model.train()


@torch.no_grad()
def temper(backbone: nn.Module, images: Tensor) -> None:
    for attention, spread in logit_spreads(backbone, images).items():
        dist.all_reduce(spread, 'mean')
        scale = WIDEST / spread.clamp(min=WIDEST)
        scale = scale.repeat_interleave(attention.q.out_features // attention.heads)
        attention.q.weight.mul_(scale[:, None])
        attention.q.bias.mul_(scale)
