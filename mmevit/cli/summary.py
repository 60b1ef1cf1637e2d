"""What a command says when its run has ended."""

import shlex
from collections.abc import Mapping
from numbers import Real

from mmengine.dist import master_only

from ..api.train import Run
from ..utils.console import show_warning, table


@master_only
def print_metrics(metrics: Mapping[str, object]) -> None:
    # COCO's -1 means that there is no such object.
    figures = {name: value for name, value in metrics.items() if isinstance(value, Real)}
    rows = [(name, '-' if value == -1 else f'{value:.3f}') for name, value in figures.items()]
    if rows:
        print('\n' + table(['Metric', 'Value'], rows))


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
