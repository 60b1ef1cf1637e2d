from typing import Any

from ..api.evaluate import evaluate
from .summary import print_scores


def run(**options: Any) -> None:
    print_scores(evaluate(**options))
