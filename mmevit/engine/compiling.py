"""Compile a backbone once for all image sizes."""

from types import MethodType
from typing import Any

import torch
from torch import Tensor, nn

from ..compat.inductor import dynamic_inductor, mark_dynamic
from ..compat.versions import require_current_torch
from ..utils.console import warn

CELL = 32


def compile_backbone(backbone: nn.Module, **options: Any) -> None:
    """Compile the backbone in place, so that its parameters keep their names.

    The compiler gets the size in cells of 32x32 pixels. Every later size is then a plain multiple
    of that, with no rounding for it to guard on. Other sizes run uncompiled.
    """
    require_current_torch('Compiling')
    if options.get('backend', 'inductor') == 'inductor':
        options['backend'] = dynamic_inductor
    plain = type(backbone).forward

    @torch.compile(**options)
    def compiled(module: nn.Module, cells: Tensor) -> Any:
        return plain(module, cells.flatten(4, 5).flatten(2, 3))

    def forward(module: nn.Module, images: Tensor) -> Any:
        batch, channels, height, width = images.shape
        if height % CELL or width % CELL:
            warn(f'Images whose sides are not multiples of {CELL} run uncompiled.')
            return plain(module, images)
        cells = images.reshape(batch, channels, height // CELL, CELL, width // CELL, CELL).clone()
        # `dynamic=True` would tie together any two sides that are equal in the first image.
        mark_dynamic(cells, (0, 2, 4))
        return compiled(module, cells)

    # A method, so that a deep copy, such as EMA's, binds it to the copy's own weights.
    backbone.forward = MethodType(forward, backbone)
