"""Inductor for a dynamic height and width, which two of its parts cannot take in torch 2.14."""

from typing import Any
from unittest import mock

import torch


def dynamic_inductor(
    graph: Any, inputs: Any, mode: str | None = None, options: dict[str, Any] | None = None
) -> Any:
    """A backend for `torch.compile`. Its settings hold for these graphs alone."""
    from torch._inductor import compile_fx, list_mode_options, lowering  # slow to import

    def compile_graph(*args: Any, **kwargs: Any) -> Any:
        # This lowering fixes the sizes. Its fallback is the kernel that it would call.
        backward = torch.ops.aten.convolution_backward.default
        fallback = lowering.fallback_handler(backward, add_to_fallback_set=False)
        with mock.patch.dict(lowering.lowerings, {backward: fallback}):
            return compile_fx.compile_fx_inner(*args, **kwargs)

    # This pass fails on symbolic strides, and the features are channels-last already.
    settings = {
        **list_mode_options(mode or 'default'),
        'layout_optimization': False,
        **(options or {}),
    }
    return compile_fx.compile_fx(graph, inputs, compile_graph, config_patches=settings)


def mark_dynamic(x: torch.Tensor, axes: tuple[int, ...]) -> None:
    for axis in axes:
        torch._dynamo.maybe_mark_dynamic(x, axis)
