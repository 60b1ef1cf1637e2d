"""Train a model."""

from typing import Any

from ..api.train import train
from .summary import print_run


def run(**options: Any) -> None:
    print_run(train(**options))
