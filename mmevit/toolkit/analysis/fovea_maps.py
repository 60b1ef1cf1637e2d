"""The attention maps of the two foveae for one query point."""

from contextlib import ExitStack

import torch
from torch import Tensor, nn

from ...models.base import EViTBase
from ...utils.errors import InputError


@torch.no_grad()
def fovea_maps(backbone: EViTBase, images: Tensor, stage: int, x: int, y: int) -> dict[str, Tensor]:
    """Return each fovea's attention from pixel (x, y) in a stage's last block, mean over heads."""
    last_block = backbone.arch.depths[stage] - 1
    bfsa = backbone.get_submodule(f'stages.{stage}.blocks.{last_block}.bfsa')
    if not hasattr(bfsa, 'sfa'):
        raise InputError(f'Stage {stage + 1} of {backbone.network} has no foveae. Choose another.')
    foveae = {name: getattr(bfsa, name) for name in ('sfa', 'dfa')}
    outputs: dict[nn.Module, Tensor] = {}

    def keep(layer: nn.Module, _: object, output: Tensor) -> None:
        outputs[layer] = output[0]

    with ExitStack() as hooks:
        for fovea in foveae.values():
            hooks.enter_context(fovea.q.register_forward_hook(keep))
            hooks.enter_context(fovea.k.register_forward_hook(keep))
        backbone(images)
    stride, maps = 4 * 2**stage, {}
    for name, fovea in foveae.items():
        queries, keys = (outputs[x].unflatten(-1, (fovea.heads, -1)) for x in (fovea.q, fovea.k))
        query = queries[y // stride, x // stride]  # (heads, D), and the keys (h, w, heads, D)
        logits = (keys * query).sum(-1) / query.shape[-1] ** 0.5
        maps[name] = logits.flatten(0, 1).softmax(0).mean(-1).view(keys.shape[:2]).cpu()
    return maps
