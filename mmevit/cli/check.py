from functools import wraps
from typing import Any

from ..toolkit.datasets.commands import check
from ..utils.errors import InputError


@wraps(check)
def run(**options: Any) -> None:
    summary, has_images, problems, refusal = check(**options)
    print(summary, end='\n\n')
    if problems:
        listed = ''.join(f'\n  {problem}' for problem in problems)
        raise InputError(f'{len(problems)} image(s) cannot be used:{listed}')
    if refusal:
        raise InputError(refusal)
    labels = f"The dataset's {sum(split.objects for split in summary.splits.values())} annotations"
    if has_images:
        print(f'{labels} and all its images can be used.')
    else:
        print(f'{labels} can be used. Add --images DIR to check its images too.')
