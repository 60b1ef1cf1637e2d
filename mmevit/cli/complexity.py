from functools import wraps
from typing import Any

from ..toolkit.analysis.commands import complexity
from ..utils.console import table


@wraps(complexity)
def run(**options: Any) -> None:
    (height, width), costs = complexity(**options)
    print(f'One {height}x{width} image. A FLOP is one multiply-accumulate, as in the paper.\n')
    rows = [
        (name, f'{cost.parameters / 1e6:.2f} M', f'{cost.macs / 1e9:.2f} G')
        for name, cost in costs.items()
    ]
    print(table(['', 'Parameters', 'FLOPs'], rows))
