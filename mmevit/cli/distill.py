from functools import wraps
from typing import Any

from ..toolkit.distill.commands import distill
from .printing import print_run


@wraps(distill)
def run(**options: Any) -> None:
    from mmengine.dist import is_main_process

    from ..toolkit.distill.preview import PREVIEW

    finished = distill(**options)
    print_run(finished)
    if is_main_process():
        print(f'Compare the features of teacher and student in {finished.work_dir / PREVIEW}.')
