"""One line of progress in place of mmengine's many, which stay in the log file."""

import logging
import time
from datetime import timedelta
from statistics import fmean
from typing import Any

from mmengine.hooks import Hook
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from ...utils.console import percent


class EViTProgressHook(Hook):
    """A bar on a terminal, and a line for each epoch elsewhere."""

    def before_train(self, runner: Any) -> None:
        runner.console.setLevel(max(runner.console.level, logging.WARNING))
        console = Console(force_jupyter=False)
        columns = (BarColumn(30), TextColumn('{task.description}', markup=False))
        # Drawn at each step and not by a thread, which would outlive a failed run.
        self.bar = Progress(*columns, console=console, auto_refresh=False)
        self.task = self.bar.add_task('', total=runner.max_iters)
        self.started, self.first_iter = time.monotonic(), runner.iter
        self.losses: list[float] = []

    def before_train_epoch(self, runner: Any) -> None:
        self._print_epoch(runner)
        self.losses = []

    def after_train_iter(self, runner: Any, *args: Any, **options: Any) -> None:
        self.losses.append(runner.message_hub.get_scalar('train/loss').current())
        if self.bar.console.is_terminal:
            self._draw(self._status(runner, runner.epoch + 1, runner.iter + 1), runner.iter + 1)

    def after_train(self, runner: Any) -> None:
        self._print_epoch(runner)
        if self.bar.console.is_terminal and self.losses:
            self._draw(self._status(runner, runner.epoch, runner.iter), runner.iter)
            print()

    def _print_epoch(self, runner: Any) -> None:
        """Print the line of the epoch that has ended, now that its validation is over too."""
        if self.losses and not self.bar.console.is_terminal:
            print(self._status(runner, runner.epoch, runner.iter), flush=True)

    def _draw(self, status: str, done: int) -> None:
        self.bar.update(self.task, description=status, completed=done)
        with self.bar.console.capture() as captured:
            self.bar.console.print(self.bar.get_renderable(), no_wrap=True)
        print('\r\x1b[K' + captured.get().rstrip('\n'), end='', flush=True)

    def _status(self, runner: Any, epoch: int, done: int) -> str:
        pace = (time.monotonic() - self.started) / max(done - self.first_iter, 1)
        left = timedelta(seconds=round(pace * (runner.max_iters - done)))
        score = runner.message_hub.get_info('best_score')
        best = '' if score is None else f'  best box AP {percent(score)}'
        loss = fmean(self.losses) if self.losses else float('nan')
        return f'Epoch {epoch}/{runner.max_epochs}  loss {loss:.3f}{best}  {left} left'
