from functools import wraps
from typing import Any

from ..toolkit.evaluate.commands import evaluate
from .printing import print_scores


@wraps(evaluate)
def run(**options: Any) -> None:
    print_scores(evaluate(**options))
