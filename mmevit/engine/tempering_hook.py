"""Make a distilled backbone safe to fine-tune."""

from copy import deepcopy
from typing import Any

import torch
import torch.nn.functional as F
from mmengine import dist
from mmengine.hooks import Hook
from mmengine.registry import HOOKS

from ..models.tempering import temper

VIEWS = 16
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

        def loss() -> torch.Tensor:
            value = F.mse_loss(model.features(images), targets)
            dist.all_reduce(value, 'mean')
            return value

        limit = MOST_HARM * loss()
        temper(model.backbone, images)
        if loss() > limit:
            model.backbone.load_state_dict(before)
        model.train()
