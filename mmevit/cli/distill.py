"""Pretrain a backbone on pictures without labels, by distilling a foundation model."""

from typing import Any

from mmengine.dist import is_main_process

from ..api.distill import distill
from ..engine.preview_hook import PREVIEW
from .summary import print_run


def run(**options: Any) -> None:
    finished = distill(**options)
    print_run(finished)
    if is_main_process():
        print(f'Compare the features of teacher and student in {finished.work_dir / PREVIEW}.')
