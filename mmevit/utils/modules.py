"""Reach a model's parts by their role or their kind."""

import re

from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from .errors import InputError


def parts_named(model: nn.Module, role: str) -> dict[str, nn.Module]:
    """For the role 'head': `head`, `bbox_head`, each `roi_head.bbox_head.N` of a cascade..."""
    pattern = re.compile(rf'(^|[._]){role}(\.\d+)?$')
    return {name: module for name, module in model.named_modules() if pattern.search(name)}


def freeze_statistics(model: nn.Module) -> None:
    """Of every kind of BatchNorm, SyncBN too, until the next `train()`."""
    for module in model.modules():
        if isinstance(module, _BatchNorm):
            module.eval()


def check_norms_are_plain(model: nn.Module) -> None:
    """mmengine's SyncBN replaces a whole BatchNorm, with any activation that timm keeps in it."""
    for name, module in model.named_modules():
        if isinstance(module, _BatchNorm) and any(module.children()):
            raise InputError(
                f'sync_bn would drop the activation inside {name}, a {type(module).__name__}. '
                'Drop --sync-bn for this backbone.'
            )
