"""On the CPU, wide layers take a large map a few rows at a time.

A band's hidden features stay in the cache and reuse their memory. Those of a whole map would be
allocated again, page by page, at every step.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from . import is_tuned_for_cpu

BAND = 2**21  # hidden values in a band


def in_row_chunks(
    layer: Callable[[Tensor], Tensor], x: Tensor, hidden_dim: int, reach: int
) -> Tensor:
    """Return `layer(x)`, for a layer whose output depends only on the rows within `reach`."""
    if not is_tuned_for_cpu(x):
        return layer(x)
    batch, height, width, _ = x.shape
    rows = BAND // (batch * width * hidden_dim)
    if height < 3 * rows or rows < 8 * reach:  # too little to gain, or too much to compute twice
        return layer(x)
    bands = []
    for top in range(0, height, rows):
        above = min(top, reach)
        bands.append(layer(x[:, top - above : top + rows + reach])[:, above : above + rows])
    return torch.cat(bands, dim=1)
