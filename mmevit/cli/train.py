from functools import wraps
from typing import Any

from ..toolkit.train.commands import train
from .printing import print_run


@wraps(train)
def run(**options: Any) -> None:
    print_run(train(**options))
