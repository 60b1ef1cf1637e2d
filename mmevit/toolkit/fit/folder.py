"""The files of a `fit` run, from which the same command resumes it."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout
from mmengine.config import Config

from ...checkpoints.upgrade import JOB_FORMAT, upgrade_fit_config, upgrade_job
from ...coco.files import read_json
from ...coco.options import ImageOptions
from ...coco.records import read_coco
from ...config.changes import config_changes
from ...config.loading import load_config
from ...config.locations import datasets, metrics
from ...engine.resume import REPORTED
from ...models.variants import Variant
from ...utils.console import inform
from ...utils.errors import InputError
from ...utils.files import make_folder, write_text
from ...utils.outputs import OutputGuard
from ..datasets.files import digest
from ..datasets.formats.coco import write_coco
from ..datasets.split import Split
from .child_config import child_config
from .job import AnotherJob, Identity, Job
from .recipe import Recipe

SPLITS = ('train', 'val', 'test')
CHECKPOINT = re.compile(r'(best_\w+_)?(epoch|iter)_\d+\.pth')  # as the checkpoint hook names them
KEPT_CHECKPOINTS = 2  # `max_keep_ckpts` in configs/_base_/fit.py


class FitFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.work_dir = path, path / 'train'
        self.config, self.distilled = path / 'config.py', path / 'pretrained.pth'
        self.model, self.report = path / 'model.pth', path / 'report.html'
        self.job_file, self.report_json = path / 'job.json', path / 'report.json'
        self.detections = self.work_dir / 'last_validation'  # the prefix of COCO results files

    def ann_file(self, split: str) -> Path:
        return self.path / f'labels/{split}.json'

    @contextmanager
    def claimed(self, patience: float) -> Iterator[None]:
        """Lock the folder against any other `fit`. The lock ends with the process."""
        is_new = not self.path.exists()
        make_folder(self.path)
        lock = FileLock(self.path / '.fit.lock')
        try:
            with suppress(NotImplementedError):  # training warns of a folder that has no locks
                lock.acquire(timeout=patience)
        except Timeout:
            raise AnotherJob(
                f'Another `fit` is running in {self.path}. Stop it, or choose another --out.'
            ) from None
        try:
            yield
        finally:
            if is_new and not self.job_file.exists():  # refused before it began
                with suppress(OSError):
                    Path(lock.lock_file).unlink()
                    self.path.rmdir()
            lock.release()

    def check_is_free(self) -> None:
        """Refuse a new job if any file that it would write exists."""
        files = (self.config, self.distilled, self.model, self.report, self.report_json)
        for path in (*files, *map(self.ann_file, SPLITS), self.work_dir, self.path / 'distill'):
            if os.path.lexists(path):
                raise AnotherJob(
                    f'{path} exists, and is not from `mmevit fit`. Choose another --out.'
                )

    def read_job(self) -> Job | None:
        stored = read_json(self.job_file) if self.job_file.exists() else None
        if self.job_file.exists() and not (isinstance(stored, dict) and 'recipe' in stored):
            raise AnotherJob(f'{self.job_file} is not from `mmevit fit`. Choose another --out.')
        if not (job := upgrade_job(stored, self.path)):
            return None
        if job.pop('format') > JOB_FORMAT:
            raise AnotherJob(f'{self.path} is from a later mmevit. Upgrade, or give --out.')
        recipe = job.pop('recipe')
        recipe['variant'] = Variant(*recipe['variant'])
        recipe['size'] = tuple(recipe['size'])
        recipe['image_options'] = ImageOptions(**recipe['image_options'])
        identity = job.pop('identity')
        return Job(Recipe(**recipe), identity=identity and Identity(**identity), **job)

    def write_labels_and_config(self, job: Job, splits: Mapping[str, Split]) -> None:
        """Write a new job's files. The config comes last, and so shows that the rest is there."""
        recipe = replace(job.recipe, weights=str(self.distilled)) if job.distill else job.recipe
        files = self.ann_file('train'), self.ann_file('val')
        text = child_config(splits, files, recipe)
        self._write_job(job)
        for name, split in splits.items():
            write_coco(split.labels, self.ann_file(name))
        write_text(self.config, text)

    def follow_renaming(self, splits: Mapping[str, Split]) -> None:
        """Write a split's labels again if its images have other names now."""
        for name, split in splits.items():
            if Split(read_coco(self.ann_file(name)), split.images).paths() != split.paths():
                self._back_up(self.ann_file(name))
                write_coco(split.labels, self.ann_file(name))

    def best_checkpoint(self) -> Path:
        saved = [path for path in self.work_dir.glob('best_*') if CHECKPOINT.fullmatch(path.name)]
        if not saved:
            raise InputError(f'{self.config} keeps no best checkpoint. Put its `save_best` back.')
        return max(saved, key=lambda path: path.stat().st_mtime)

    def is_up_to_date(self, job: Job) -> bool:
        """Whether model.pth and config.py are as they were when the job finished."""
        return self.model.exists() and self._result().items() <= job.finished.items()

    def back_up_results(self, job: Job, *others: Path) -> None:
        """Move the model and its report out of the way, with the config that made them."""
        backup = self._back_up(self.model, self.report, self.report_json, *others)
        if backup and job.finished:
            write_text(backup / self.config.name, job.finished['config'])

    @contextmanager
    def replacing_report(self) -> Iterator[None]:
        """The block writes the report. One that the user has edited is moved away first."""
        guard, files = OutputGuard('fit'), (self.report, self.report_json)
        self._back_up(*(file for file in files if not guard.can_replace(file)))
        yield
        guard.record(*files)

    def finish(self, job: Job, epoch: int, cfg: Config) -> None:
        """Record the result, and delete the checkpoints unless the config asks to keep more."""
        self._write_job(replace(job, finished=dict(self._result(), epoch=epoch)))
        if job.finished or cfg.default_hooks.checkpoint.get('max_keep_ckpts') != KEPT_CHECKPOINTS:
            return
        for file in (*self.work_dir.glob('*'), *self.path.glob('distill/*')):
            if CHECKPOINT.fullmatch(file.name) or file.name == 'last_checkpoint':
                file.unlink()

    def reopened(self, job: Job) -> Job:
        """A finished job as it is, or unfinished if its config now asks for other training."""
        before = Config.fromstring(job.finished['config'], '.py')
        changes = config_changes(before, load_config(self.config), (*REPORTED, 'randomness'))
        if self.model.exists() and all('.test_cfg' in change.key for change in changes):
            return job
        self.back_up_results(job, self.work_dir)
        unfinished = replace(job, finished={})
        self._write_job(unfinished)
        return unfinished

    def load_config(self, job: Job) -> Config:
        """The config as the user has edited it, with its paths updated if the files have moved."""
        cfg = load_config(self.config)
        for split in ('train', 'val', 'test'):
            name = 'train' if split == 'train' else 'val'
            own = ('labels', f'{name}.json')
            for dataset in datasets(cfg, split):
                if Path(dataset.ann_file).parts[-2:] == own:
                    dataset.update(data_root='', ann_file=str(self.ann_file(name)))
                    dataset.data_prefix.img = job.images[name]
            for metric in metrics(cfg, split):
                if Path(metric.ann_file).parts[-2:] == own:
                    metric.ann_file = str(self.ann_file(name))
        backbone = cfg.model.backbone
        weights = str(self.distilled) if job.distill else job.recipe.weights
        for holder, key in ((cfg, 'load_from'), (backbone.get('init_cfg') or {}, 'checkpoint')):
            written = holder.get(key) or ''
            has_moved = os.path.isabs(written) and not os.path.exists(written)
            if weights and (has_moved or os.path.basename(written) == os.path.basename(weights)):
                holder[key] = weights
        upgrade_fit_config(cfg, has_weights=bool(job.recipe.weights))
        return cfg

    def _result(self) -> dict[str, str]:
        return dict(config=self.config.read_text(encoding='utf-8'), model=digest(self.model).hex())

    def _back_up(self, *paths: Path) -> Path | None:
        """Move those that exist into a new folder previous-N, and return it."""
        if not (existing := [path for path in paths if path.exists()]):
            return None
        backup = next(p for n in count(1) if not (p := self.path / f'previous-{n}').exists())
        make_folder(backup)
        for path in existing:
            path.rename(backup / path.name)
        inform(f'Moved the previous {", ".join(path.name for path in existing)} to {backup}.')
        return backup

    def _write_job(self, job: Job) -> None:
        write_text(self.job_file, json.dumps({'format': JOB_FORMAT, **asdict(job)}, indent=2))
