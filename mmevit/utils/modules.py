"""Find a model's submodules by their name or their type."""

import re

from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from .errors import InputError


def parts_named(model: nn.Module, role: str) -> dict[str, nn.Module]:
    """Return the submodules with a role. For 'head': `head`, `bbox_head`, `bbox_head.0`..."""
    pattern = re.compile(rf'(^|[._]){role}(\.\d+)?$')
    return {name: module for name, module in model.named_modules() if pattern.search(name)}


def freeze_statistics(model: nn.Module) -> None:
    """Put every BatchNorm and SyncBN layer into eval mode, until the next `train()`."""
    for module in model.modules():
        if isinstance(module, _BatchNorm):
            module.eval()


def check_norms_are_plain(model: nn.Module) -> None:
    """Refuse SyncBN where its conversion would drop an activation inside one of timm's norms."""
    for name, module in model.named_modules():
        if isinstance(module, _BatchNorm) and any(module.children()):
            raise InputError(
                f'sync_bn would drop the activation inside {name}, a {type(module).__name__}. '
                'Drop --sync-bn for this backbone.'
            )
