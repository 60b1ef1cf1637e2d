import shlex
from functools import wraps
from typing import Any

from ..toolkit.fit.commands import new_config


@wraps(new_config)
def run(out: str, **options: Any) -> None:
    new_config(out=out, **options)
    print(f'Wrote {out}. Train it with: mmevit train {shlex.quote(out)}')
