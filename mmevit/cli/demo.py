from pathlib import Path

from ..api.demo import demo
from .summary import print_metrics


def run(out: str, data_only: bool) -> None:
    print_metrics(demo(out, data_only=data_only))
    print(f'The data is in {Path(out, "data")}.')
    if not data_only:
        print(f'The predictions are drawn in {Path(out, "pictures")}.')
