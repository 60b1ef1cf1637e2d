"""Where the two foveae look from one point."""

from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from ..models.pyramid import Pyramid
from ..utils.errors import InputError

FOVEAE = ('sfa', 'dfa')


@torch.no_grad()
def fovea_maps(backbone: Pyramid, images: Tensor, stage: int, x: int, y: int) -> dict[str, Tensor]:
    """One row of each fovea's attention in a stage's last block, as a map averaged over heads."""
    bfsa: Any = backbone.get_submodule(
        f'stages.{stage}.blocks.{backbone.arch.depths[stage] - 1}.bfsa'
    )
    if not hasattr(bfsa, 'sfa'):
        raise InputError(f'Stage {stage + 1} of {backbone.network} has no foveae. Choose another.')
    layers = [layer for name in FOVEAE for layer in (getattr(bfsa, name).q, getattr(bfsa, name).k)]
    outputs: dict[object, Tensor] = {}
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(
                layer.register_forward_hook(lambda m, _, out: outputs.update({m: out}))
            )
        backbone(images)

    stride, maps = 4 * 2**stage, {}
    for name in FOVEAE:
        fovea = getattr(bfsa, name)
        query = outputs[fovea.q][0, y // stride, x // stride].unflatten(-1, (fovea.heads, -1))
        keys = outputs[fovea.k][0].unflatten(-1, (fovea.heads, -1))  # (h, w, heads, D)
        logits = (keys * query).sum(-1) / query.shape[-1] ** 0.5
        maps[name] = logits.flatten(0, 1).softmax(0).mean(-1).view(keys.shape[:2]).cpu()
    return maps
