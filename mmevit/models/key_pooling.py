"""`max_keys`: cap the key/value tokens, so that attention is linear in the number of pixels.

This is not in the paper. It has no parameters, so any weights run with it.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from .layers import to_nchw, to_nhwc

MAX_WINDOW = 1024  # the largest that a traced graph tries


def pooled(x: Tensor, max_keys: int) -> Tensor:
    """Average (B, H, W, C) over the smallest window that leaves at most `max_keys` cells."""
    height, width, window = int(x.shape[1]), int(x.shape[2]), 1
    while math.ceil(height / window) * math.ceil(width / window) > max_keys:
        window += 1
    if window == 1:
        return x
    kernel = (min(window, height), min(window, width))
    return to_nhwc(F.avg_pool2d(to_nchw(x), kernel, ceil_mode=True, count_include_pad=False))


def pooled_for_any_size(x: Tensor, max_keys: int) -> tuple[Tensor, Tensor]:
    """Pool as `pooled` does, in a form that a traced or compiled graph can hold for any size.

    Returns the cells as (B, 1, max_keys, C), and a mask of those that are in use.
    """
    rows, columns = (torch.arange(side, device=x.device) for side in x.shape[1:3])
    windows = torch.arange(1, MAX_WINDOW + 1, device=x.device)
    down, across = rows[-1:] // windows + 1, columns[-1:] // windows + 1
    window = (down * across > max_keys).sum() + 1
    cells = (rows[:, None] // window) * (columns[-1:] // window + 1) + columns // window
    members = (cells.flatten() == torch.arange(max_keys, device=x.device)[:, None]).float()
    counts = members.sum(1, keepdim=True)
    means = (members / counts.clamp(min=1)).to(x.dtype) @ x.flatten(1, 2)
    return means[:, None], counts[:, 0] > 0
