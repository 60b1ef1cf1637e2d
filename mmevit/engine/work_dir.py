"""The checkpoints in a work directory, and its lock.

Checkpoints are found by their file names, as `last_checkpoint` can be stale or truncated.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from mmengine import dist

from ..utils.console import warn
from ..utils.errors import InputError

LOCK_PATIENCE = 6  # seconds: a killed run's loader workers live up to 5 more, and share its lock


@dataclass(frozen=True)
class WorkDir:
    folder: Path
    epoch_template: str = 'epoch_{}.pth'
    iter_template: str = 'iter_{}.pth'

    def numbered(self, template: str) -> dict[Path, int]:
        """Return the files that fit a template such as 'epoch_{}.pth', lowest number first."""
        pattern = r'(\d+)'.join(map(re.escape, re.split(r'\{.*?\}', template)))
        paths = self.folder.iterdir() if self.folder.is_dir() else ()
        found = {path: int(m[1]) for path in paths if (m := re.fullmatch(pattern, path.name))}
        return dict(sorted(found.items(), key=lambda item: item[1]))

    def oldest_first(self, iteration_of_epoch: Callable[[int], int]) -> list[Path]:
        found: dict[Path, float] = {**self.numbered(self.iter_template)}
        for path, epoch in self.numbered(self.epoch_template).items():
            found[path] = iteration_of_epoch(epoch) + 0.5  # just after its last iteration
        return sorted(found, key=found.__getitem__)

    def later_than(self, epoch: int, iteration: int) -> list[Path]:
        reached = {self.epoch_template: epoch, self.iter_template: iteration}
        return [
            path
            for template, limit in reached.items()
            for path, number in self.numbered(template).items()
            if number > limit
        ]

    def run_files(self) -> list[Path]:
        """Return every checkpoint that a run in this folder could overwrite, prune or resume."""
        return sorted({*self.later_than(-1, -1), *self.folder.glob('best_*.pth')})

    def move_aside(self, files: list[Path], timestamp: str) -> None:
        if not files or not dist.is_main_process():
            return
        aside = self.folder / f'replaced_{timestamp}'
        aside.mkdir(exist_ok=True)
        for path in files:
            path.replace(aside / path.name)
        warn(f'Moved {len(files)} checkpoint(s) of an earlier run to {aside}.')

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep out a second run, which would delete this one's checkpoints.

        The operating system releases the lock when the process ends, even if it is killed.
        """
        lock = FileLock(self.folder / '.lock')
        try:
            if dist.is_main_process():
                self.folder.mkdir(parents=True, exist_ok=True)
                lock.acquire(timeout=LOCK_PATIENCE)
        except Timeout:
            raise InputError(
                f'Another run is training in {self.folder}. Stop it, or choose another --work-dir.'
            ) from None
        except (NotImplementedError, OSError):
            warn(f'{self.folder} cannot be locked. Make sure that no other run uses it.')
        try:
            yield
        finally:
            lock.release()
