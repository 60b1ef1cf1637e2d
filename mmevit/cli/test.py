from typing import Any

from ..api.test import test
from .summary import print_metrics, print_scores


def run(**options: Any) -> None:
    figures = test(**options)
    (print_scores if 'bbox_mAP_per_class' in figures else print_metrics)(figures)
