"""What a command says when its run has ended."""

import shlex
from collections.abc import Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

from ..utils.console import percent, show_warning, table

if TYPE_CHECKING:
    from ..toolkit.train.training import Run


def print_metrics(metrics: Mapping[str, object]) -> None:
    from mmengine.dist import is_main_process

    figures = {name: value for name, value in metrics.items() if isinstance(value, Real)}
    rows = [(name, _worded(name, float(value))) for name, value in figures.items()]
    if rows and is_main_process():
        print('\n' + table(['Metric', 'Value'], rows))


def print_scores(scores: Mapping[str, Any]) -> None:
    """What `evaluate` gives."""
    from ..coco.scorer import COLUMN_TITLES, COLUMNS

    kinds = [kind for kind in ('bbox', 'segm') if f'{kind}_mAP' in scores]
    rows = [[kind, *(percent(scores[f'{kind}_{column}']) for column in COLUMNS)] for kind in kinds]
    print(table(['', *COLUMN_TITLES], rows))
    by_class = [scores[f'{kind}_mAP_per_class'] for kind in kinds]
    rows = [[name, *(percent(aps[name]) for aps in by_class)] for name in by_class[0]]
    print('\n' + table(['AP by class', *kinds], rows))


def print_run(run: 'Run') -> None:
    from mmengine.dist import is_main_process

    from ..config.building import Task

    if not is_main_process():
        return
    for warning in run.warnings:  # by now they are far up the screen
        show_warning(warning)
    print_metrics(run.metrics)
    print(f'\nLog         {run.log}')
    if run.checkpoint:
        print(f'Checkpoint  {run.checkpoint}')
        file = shlex.quote(str(run.checkpoint))
        if run.task is Task.DISTILLATION:
            print(f'Next        mmevit train CONFIG --pretrained {file}')
        else:
            print(f'Next        mmevit predict {file} IMAGES')


def _worded(name: str, value: float) -> str:
    if name.startswith('coco/'):
        return percent(None if value == -1 else value)  # -1 means that there is no such object
    return f'{value:.3f}'
