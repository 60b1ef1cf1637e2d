from functools import wraps
from typing import Any

from ..toolkit.analysis.commands import attention


@wraps(attention)
def run(out: str, **options: Any) -> None:
    attention(out=out, **options)
    print(f'Saved {out}.')
