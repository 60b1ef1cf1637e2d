"""What a command says when its run has ended."""

import shlex
from collections.abc import Mapping
from numbers import Real
from typing import Any

from mmengine.dist import master_only

from ..api.train import Run
from ..evaluation.scorer import COLUMN_TITLES, COLUMNS
from ..utils.console import percent, show_warning, table


@master_only
def print_metrics(metrics: Mapping[str, object]) -> None:
    figures = {name: value for name, value in metrics.items() if isinstance(value, Real)}
    rows = [(name, _worded(name, float(value))) for name, value in figures.items()]
    if rows:
        print('\n' + table(['Metric', 'Value'], rows))


def print_scores(scores: Mapping[str, Any]) -> None:
    """What `evaluate` gives."""
    kinds = [kind for kind in ('bbox', 'segm') if f'{kind}_mAP' in scores]
    rows = [[kind, *(percent(scores[f'{kind}_{column}']) for column in COLUMNS)] for kind in kinds]
    print(table(['', *COLUMN_TITLES], rows))
    by_class = [scores[f'{kind}_mAP_per_class'] for kind in kinds]
    rows = [[name, *(percent(aps[name]) for aps in by_class)] for name in by_class[0]]
    print('\n' + table(['AP by class', *kinds], rows))


@master_only
def print_run(run: Run) -> None:
    for warning in run.warnings:  # by now they are far up the screen
        show_warning(warning)
    print_metrics(run.metrics)
    print(f'\nLog         {run.log}')
    if run.checkpoint:
        print(f'Checkpoint  {run.checkpoint}')
        command = run.task.next_command.format(checkpoint=shlex.quote(str(run.checkpoint)))
        print(f'Next        {command}')


def _worded(name: str, value: float) -> str:
    if name.startswith('coco/'):
        return percent(None if value == -1 else value)  # -1 means that there is no such object
    return f'{value:.3f}'
