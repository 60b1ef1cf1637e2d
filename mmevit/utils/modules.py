"""Find a model's parts by the keys that OpenMMLab's configs give them."""

import re

from torch import nn


def parts_named(model: nn.Module, role: str) -> dict[str, nn.Module]:
    """For the role 'head': `head`, `bbox_head`, each `roi_head.bbox_head.N` of a cascade..."""
    pattern = re.compile(rf'(^|[._]){role}(\.\d+)?$')
    return {name: module for name, module in model.named_modules() if pattern.search(name)}
