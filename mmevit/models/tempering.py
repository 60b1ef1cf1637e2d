"""Soften attention heads that distillation has made needlessly sharp.

Nothing normalises the deep fovea's input, so its logits can grow without bound. A head that is
close to an argmax gives gradient spikes, which spoil the fine-tuning that follows.
"""

from contextlib import ExitStack

import torch
from mmengine import dist
from torch import Tensor, nn

from .attention import FoveaAttention, split_heads

WIDEST = 2.0  # the standard deviation of a query's logits, on average


@torch.no_grad()
def temper(backbone: nn.Module, images: Tensor) -> None:
    for attention, spread in logit_spreads(backbone, images).items():
        dist.all_reduce(spread, 'mean')
        scale = WIDEST / spread.clamp(min=WIDEST)
        scale = scale.repeat_interleave(attention.q.out_features // attention.heads)
        attention.q.weight.mul_(scale[:, None])
        attention.q.bias.mul_(scale)


def logit_spreads(backbone: nn.Module, images: Tensor) -> dict[FoveaAttention, Tensor]:
    """A value for each head."""
    attentions = [module for module in backbone.modules() if isinstance(module, FoveaAttention)]
    outputs: dict[nn.Module, Tensor] = {}

    def keep(layer: nn.Module, _: object, output: Tensor) -> None:
        outputs[layer] = output

    with ExitStack() as hooks:
        for attention in attentions:
            hooks.enter_context(attention.q.register_forward_hook(keep))
            hooks.enter_context(attention.k.register_forward_hook(keep))
        type(backbone).forward(backbone, images)  # never the compiled one
    spreads = {}
    for attention in attentions:
        q, k = (
            split_heads(outputs[layer], attention.heads) for layer in (attention.q, attention.k)
        )
        logits = q @ k.mT * q.shape[-1] ** -0.5
        spreads[attention] = logits.std(-1, correction=0).mean((0, 2))
    return spreads
