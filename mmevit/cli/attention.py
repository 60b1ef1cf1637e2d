from typing import Any

from ..api.attention import attention


def run(out: str, **options: Any) -> None:
    attention(out=out, **options)
    print(f'Saved {out}.')
