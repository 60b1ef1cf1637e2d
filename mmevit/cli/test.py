from functools import wraps
from typing import Any

from ..toolkit.evaluate.commands import test
from .printing import print_metrics, print_scores


@wraps(test)
def run(**options: Any) -> None:
    figures = test(**options)
    (print_scores if 'bbox_mAP_per_class' in figures else print_metrics)(figures)
