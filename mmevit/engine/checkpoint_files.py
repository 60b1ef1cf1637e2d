"""The checkpoints in a work directory. Their names are the index: no pointer can go stale."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..compat.checkpoints import DamagedCheckpoint, load_from_local
from ..utils.errors import InputError
from .resume import ResumePoint


@dataclass(frozen=True)
class CheckpointFiles:
    folder: Path
    epoch_template: str
    iter_template: str

    def numbered(self, template: str) -> dict[Path, int]:
        """The files that fit a template such as 'epoch_{}.pth', lowest number first."""
        pattern = r'(\d+)'.join(map(re.escape, re.split(r'\{.*?\}', template)))
        paths = self.folder.iterdir() if self.folder.is_dir() else ()
        found = {path: int(m[1]) for path in paths if (m := re.fullmatch(pattern, path.name))}
        return dict(sorted(found.items(), key=lambda item: item[1]))

    def oldest_first(self, iteration_of_epoch: Callable[[int], int]) -> dict[Path, float]:
        """Every file, with its iteration. An epoch's end comes just after its last iteration."""
        found: dict[Path, float] = {**self.numbered(self.iter_template)}
        for path, epoch in self.numbered(self.epoch_template).items():
            found[path] = iteration_of_epoch(epoch) + 0.5
        return dict(sorted(found.items(), key=lambda item: item[1]))

    def newest_whole(self, report: Callable[[str], None]) -> ResumePoint | None:
        candidates, passed_over = [], False
        for template in (self.epoch_template, self.iter_template):
            for path in map(str, reversed(self.numbered(template))):
                try:
                    candidates.append(ResumePoint(path, load_from_local(path)))
                    break
                except DamagedCheckpoint as error:
                    report(f'Passing over a damaged checkpoint: {error}')
                    passed_over = True
        if passed_over and not candidates:
            raise InputError(
                f'Every checkpoint in {self.folder} is damaged. Restore one from a copy, or '
                'start again without --resume.'
            )
        return max(candidates, key=lambda c: (c.meta['iter'], c.meta['epoch']), default=None)
