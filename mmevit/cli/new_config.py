import shlex
from typing import Any

from ..api.new_config import new_config


def run(out: str, **options: Any) -> None:
    new_config(out=out, **options)
    print(f'Wrote {out}. Train it with: mmevit train {shlex.quote(out)}')
