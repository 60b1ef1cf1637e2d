"""Bound a fovea's keys, so that its cost grows with the pixels and not with their square.

This is not in the paper. It has no parameters, so any weights run with it.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from .layers import to_nchw, to_nhwc

WIDEST = 1024  # window that a traced graph tries


def pooled(x: Tensor, max_keys: int) -> Tensor:
    """Average (B, H, W, C) over the least window that leaves at most `max_keys` cells."""
    height, width, window = int(x.shape[1]), int(x.shape[2]), 1
    while math.ceil(height / window) * math.ceil(width / window) > max_keys:
        window += 1
    if window == 1:
        return x
    kernel = (min(window, height), min(window, width))
    return to_nhwc(F.avg_pool2d(to_nchw(x), kernel, ceil_mode=True, count_include_pad=False))


def pooled_for_any_size(x: Tensor, max_keys: int) -> tuple[Tensor, Tensor]:
    """The same cells, for a compiled or exported graph, in which a window cannot follow the size.

    Returns (B, 1, max_keys, C), and which of those cells are in use.
    """
    rows, columns = (torch.arange(side, device=x.device) for side in x.shape[1:3])
    windows = torch.arange(1, WIDEST + 1, device=x.device)
    down, across = rows[-1:] // windows + 1, columns[-1:] // windows + 1
    window = (down * across > max_keys).sum() + 1
    cells = (rows[:, None] // window) * (columns[-1:] // window + 1) + columns // window
    members = (cells.flatten() == torch.arange(max_keys, device=x.device)[:, None]).float()
    counts = members.sum(1, keepdim=True)
    means = (members / counts.clamp(min=1)).to(x.dtype) @ x.flatten(1, 2)
    return means[:, None], counts[:, 0] > 0
