"""Save first and prune afterwards, so that a run always has a complete checkpoint."""

from contextlib import suppress
from os.path import getmtime
from pathlib import Path
from typing import Any

from mmengine.dist import barrier, is_main_process
from mmengine.hooks import CheckpointHook
from mmengine.registry import HOOKS

from ..checkpoints.files import DamagedCheckpoint, load_from_local
from ..utils.errors import InputError
from ..utils.files import PARTIAL, write_text
from .work_dir import WorkDir


@HOOKS.register_module()
class EViTCheckpointHook(CheckpointHook):
    """Takes the arguments of CheckpointHook, and `every_n_iters` to save more often."""

    last_ckpt: str | None

    def __init__(self, *args: Any, every_n_iters: int = 0, **options: Any) -> None:
        super().__init__(*args, **options)
        if type(every_n_iters) is not int or every_n_iters < 0:
            raise InputError(f'every_n_iters must be 0 or more, not {every_n_iters!r}.')
        self.every_n_iters = every_n_iters
        self._parent = self.out_dir
        self._due = False
        self._saved_at = (0, 0)  # the epoch and the iteration of the latest checkpoint

    def files(self, runner: Any) -> WorkDir:
        """Return the folder that this hook saves in, with its file name templates."""
        folder = Path(runner.work_dir)
        if self._parent not in (None, runner.work_dir):
            folder = Path(self._parent, folder.name)
        if self.by_epoch:
            return WorkDir(folder, epoch_template=self.filename_tmpl)
        return WorkDir(folder, iter_template=self.filename_tmpl)

    def before_train(self, runner: Any) -> None:
        files = self.files(runner)
        if is_main_process():
            for partial in files.folder.glob(f'*.pth*{PARTIAL}'):
                partial.unlink()
        files.move_aside(self._files_of_other_runs(runner), runner.timestamp)
        barrier()  # the other ranks must not find the moved files
        if self.save_best and runner.iter:
            self._recall_best_scores(runner)
        super().before_train(runner)
        self._saved_at = (runner.epoch, runner.iter)

    def after_train_iter(self, runner: Any, *args: Any, **kwargs: Any) -> None:
        done = runner.iter + 1
        self._due |= bool(self.every_n_iters) and done % self.every_n_iters == 0
        if not self.by_epoch:
            self._due |= self.every_n_train_iters(runner, self.interval, self.save_begin)
            self._due |= self.save_last and self.is_last_train_iter(runner)
        if self._due and runner.train_loop.optimizer_just_stepped:
            self._save(runner, runner.epoch, done, whole_epoch=False)

    def _save_checkpoint(self, runner: Any) -> None:
        self._save(runner, runner.epoch + 1, runner.iter, whole_epoch=True)

    def save_now(self, runner: Any) -> None:
        """Save between two iterations, unless that point is saved already."""
        if self._saved_at != (runner.epoch, runner.iter):
            whole_epoch = runner.iter == runner.train_loop.epoch_start
            self._save(runner, runner.epoch, runner.iter, whole_epoch)

    def _save(self, runner: Any, epoch: int, iteration: int, whole_epoch: bool) -> None:
        files = self.files(runner)
        name = (
            files.epoch_template.format(epoch)
            if whole_epoch
            else files.iter_template.format(iteration)
        )
        self.last_ckpt = str(files.folder / name)
        runner.message_hub.update_info('last_ckpt', self.last_ckpt)
        runner.save_checkpoint(
            str(files.folder),
            name,
            save_optimizer=self.save_optimizer,
            save_param_scheduler=self.save_param_scheduler,
            meta={**self.args.get('meta', {}), 'epoch': epoch, 'iter': iteration},
        )
        self._saved_at, self._due = (epoch, iteration), False
        if is_main_process():
            write_text(Path(runner.work_dir, 'last_checkpoint'), self.last_ckpt)  # for other tools
            if self.max_keep_ckpts > 0:
                others = [path for path in self._ordered(runner) if path.name != name]
                for path in others[::-1][self.max_keep_ckpts - 1 :]:
                    path.unlink()

    def _save_best_checkpoint(self, runner: Any, metrics: dict) -> None:
        if not self.save_best:
            return
        # Without the old paths, mmengine neither deletes the old best first nor saves twice.
        old, last_ckpt = self._best_paths(), self.last_ckpt
        self._set_best_paths(dict.fromkeys(old))
        self.last_ckpt = None
        try:
            super()._save_best_checkpoint(runner, metrics)
        finally:
            self.last_ckpt = last_ckpt
        new = self._best_paths()
        self._set_best_paths({metric: path or old.get(metric) for metric, path in new.items()})
        for metric, path in new.items():
            if path:
                self._remove_earlier_bests(runner, metric, path)

    def _best_paths(self) -> dict[str, str | None]:
        if len(self.key_indicators) == 1:
            return {self.key_indicators[0]: self.best_ckpt_path}
        return self.best_ckpt_path_dict

    def _set_best_paths(self, paths: dict[str, str | None]) -> None:
        if len(self.key_indicators) == 1:
            self.best_ckpt_path: str | None = next(iter(paths.values()))
        else:
            self.best_ckpt_path_dict: dict[str, str | None] = paths

    def _remove_earlier_bests(self, runner: Any, metric: str, path: str) -> None:
        if is_main_process():
            template = f'best_{metric}_{self.filename_tmpl}'.replace('/', '_')
            for stale in set(self.files(runner).numbered(template)) - {Path(path)}:
                stale.unlink()

    def _recall_best_scores(self, runner: Any) -> None:
        """A checkpoint is saved before its validation, so only the best file has the best score."""
        # A stored path may lead into another folder, or to a file that has been moved aside.
        for key in list(runner.message_hub.runtime_info):
            if key.startswith(('best_ckpt', 'best_score')):
                runner.message_hub.pop_info(key)
        for path in sorted(self.files(runner).folder.glob('best_*.pth'), key=getmtime):
            with suppress(DamagedCheckpoint):
                info = load_from_local(str(path)).get('message_hub', {}).get('runtime_info', {})
                for key, value in info.items():
                    if key.startswith('best_ckpt') and Path(value).name == path.name:
                        score = key.replace('best_ckpt', 'best_score', 1)
                        runner.message_hub.update_info_dict({key: str(path), score: info[score]})

    def _ordered(self, runner: Any) -> list[Path]:
        loop = runner.train_loop
        return self.files(runner).oldest_first(
            lambda epoch: loop.epoch_start + (epoch - loop.epoch) * len(loop.dataloader)
        )

    def _files_of_other_runs(self, runner: Any) -> list[Path]:
        """Return the checkpoints that this run must not overwrite, prune or later resume from."""
        files, source = self.files(runner), runner._load_from  # noqa: SLF001
        is_from_elsewhere = source and Path(source).resolve().parent != files.folder.resolve()
        if not runner.iter or is_from_elsewhere:
            return files.run_files()
        return files.later_than(runner.epoch, runner.iter)


def checkpoint_hook_of(runner: Any) -> EViTCheckpointHook | None:
    return next((hook for hook in runner.hooks if isinstance(hook, EViTCheckpointHook)), None)
