from typing import Any

from ..api.test import test
from .summary import print_metrics


def run(**options: Any) -> None:
    print_metrics(test(**options))
