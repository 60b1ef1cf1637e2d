"""Compile a backbone once for all image sizes."""

from typing import Any

import torch
from torch import Tensor, nn

from ..compat.versions import require_current_torch
from ..utils.console import warn

CELL = 32


def compile_backbone(backbone: nn.Module, **options: Any) -> None:
    """In place, so that the parameters keep their names.

    The compiler gets the size in cells of 32x32 pixels. Every later size is then a plain multiple
    of that, with no rounding for it to guard on. Other sizes run uncompiled.
    """
    require_current_torch('Compiling')
    _keep_sizes_dynamic()
    plain = backbone.forward

    @torch.compile(**options)
    def compiled(cells: Tensor) -> Any:
        return plain(cells.flatten(4, 5).flatten(2, 3))

    def forward(images: Tensor) -> Any:
        batch, channels, height, width = images.shape
        if height % CELL or width % CELL:
            warn(f'Images whose sides are not multiples of {CELL} run uncompiled.')
            return plain(images)
        cells = images.reshape(batch, channels, height // CELL, CELL, width // CELL, CELL).clone()
        # `dynamic=True` would tie together any two sides that are equal in the first image.
        for axis in (0, 2, 4):
            torch._dynamo.maybe_mark_dynamic(cells, axis)
        return compiled(cells)

    backbone.forward = forward


def _keep_sizes_dynamic() -> None:
    """Two parts of torch 2.14's Inductor cannot take a dynamic height and width."""
    from torch._inductor import config, lowering  # slow to import

    # This pass fails on symbolic strides, and the features are channels-last already.
    config.layout_optimization = False
    # This lowering fixes the sizes. Its fallback is the kernel that it would call.
    backward = torch.ops.aten.convolution_backward.default
    lowering.lowerings[backward] = lowering.fallback_handler(backward, add_to_fallback_set=False)
