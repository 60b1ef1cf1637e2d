from functools import wraps
from typing import Any

from ..toolkit.inference.commands import publish


@wraps(publish)
def run(out: str, **options: Any) -> None:
    score_thr = publish(out=out, **options)
    print(f'Wrote {out}' + ('.' if score_thr is None else f', with the threshold {score_thr:.3f}.'))
