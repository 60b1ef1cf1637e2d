"""What the folder of a `fit` run keeps, so that the same command continues it."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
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
from ...utils.errors import InputError
from ...utils.files import make_folder, write_text
from ...utils.outputs import NOTHING, Outputs
from ..datasets.formats.coco import write_coco
from ..datasets.split import Split
from .child_config import child_config
from .job import AnotherJob, Identity, Job
from .recipe import Recipe

SPLITS = ('train', 'val', 'test')


class FitFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.work_dir = path, path / 'train'
        self.config, self.distilled = path / 'config.py', path / 'pretrained.pth'
        self.model, self.report = path / 'model.pth', path / 'report.html'
        self._job = path / 'job.json'

    def labels(self, split: str) -> Path:
        return self.path / f'labels/{split}.json'

    @contextmanager
    def claimed(self, patience: float) -> Iterator[None]:
        """Keep out any other `fit`. The system holds the lock, so it ends with the process."""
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
            if is_new and not self._job.exists():  # refused before it began
                with suppress(OSError):
                    Path(lock.lock_file).unlink()
                    self.path.rmdir()
            lock.release()

    def check_is_free(self, outputs: Outputs) -> None:
        """For a new job: nothing that it will write may be there."""
        files = (self.config, self.distilled, self.model, self.report, self.path / 'report.json')
        try:
            for file in (*files, *map(self.labels, SPLITS)):
                outputs.check(file, NOTHING)
        except InputError as error:
            raise AnotherJob(f'{error} {self.path} is not from `mmevit fit`.') from None
        for folder in (self.work_dir, self.path / 'distill'):
            if folder.exists():
                raise AnotherJob(f'{folder} is not from `mmevit fit`. Choose another --out.')

    def read_job(self) -> Job | None:
        stored = read_json(self._job) if self._job.exists() else None
        if self._job.exists() and not (isinstance(stored, dict) and 'recipe' in stored):
            raise AnotherJob(f'{self._job} is not from `mmevit fit`. Choose another --out.')
        if not (job := upgrade_job(stored, self.path)):
            return None
        if job.pop('format') > JOB_FORMAT:
            raise AnotherJob(f'{self.path} is from a later mmevit. Upgrade, or give --out.')
        recipe = job.pop('recipe')
        recipe['variant'] = Variant(*recipe['variant'])
        recipe['size'] = tuple(recipe['size'])
        recipe['pictures'] = ImageOptions(**recipe['pictures'])
        identity = job.pop('identity')
        return Job(Recipe(**recipe), identity=identity and Identity(**identity), **job)

    def write(self, job: Job, splits: Mapping[str, Split]) -> None:
        """The config comes last, and so shows that the rest is there."""
        recipe = replace(job.recipe, weights=str(self.distilled)) if job.distils else job.recipe
        files = self.labels('train'), self.labels('val')
        text = child_config(splits['train'], splits['val'], files, recipe)
        self._write_job(job)
        for name, split in splits.items():
            write_coco(split.labels, self.labels(name))
        write_text(self.config, text)

    def follow_renaming(self, splits: Mapping[str, Split]) -> None:
        """Write a split's labels again if its images have other names now."""
        for name, split in splits.items():
            if Split(read_coco(self.labels(name)), split.images).paths() != split.paths():
                write_coco(split.labels, self.labels(name))

    def finish(self, job: Job, epoch: int) -> None:
        """model.pth has the chosen weights, so no checkpoint is needed any more."""
        config = self.config.read_text(encoding='utf-8')
        self._write_job(replace(job, finished=dict(config=config, epoch=epoch)))
        for folder in (self.work_dir, self.path / 'distill'):
            for pattern in ('epoch_*.pth', 'iter_*.pth', 'best_*.pth', 'last_checkpoint'):
                for file in folder.glob(pattern):
                    file.unlink()

    def reopened(self, job: Job) -> Job:
        """A finished job as it is, or unfinished if its config now asks for other training."""
        before = Config.fromstring(job.finished['config'], '.py')
        changes = config_changes(before, load_config(self.config), (*REPORTED, 'randomness'))
        if self.model.exists() and all('.test_cfg' in change.key for change in changes):
            return job
        for log in self.work_dir.glob('*/vis_data'):  # their curves are of the other training
            shutil.rmtree(log)
        unfinished = replace(job, finished={})
        self._write_job(unfinished)
        return unfinished

    def load_config(self, job: Job) -> Config:
        """As the user has edited it, with its files where they are now."""
        cfg = load_config(self.config)
        for split in ('train', 'val', 'test'):
            name = 'train' if split == 'train' else 'val'
            own = ('labels', f'{name}.json')
            for dataset in datasets(cfg, split):
                if Path(dataset.ann_file).parts[-2:] == own:
                    dataset.update(data_root='', ann_file=str(self.labels(name)))
                    dataset.data_prefix.img = job.images[name]
            for metric in metrics(cfg, split):
                if Path(metric.ann_file).parts[-2:] == own:
                    metric.ann_file = str(self.labels(name))
        backbone = cfg.model.backbone
        weights = str(self.distilled) if job.distils else job.recipe.weights
        for holder, key in ((cfg, 'load_from'), (backbone.get('init_cfg') or {}, 'checkpoint')):
            written = holder.get(key) or ''
            has_moved = os.path.isabs(written) and not os.path.exists(written)
            if weights and (has_moved or os.path.basename(written) == os.path.basename(weights)):
                holder[key] = weights
        upgrade_fit_config(cfg, has_weights=bool(job.recipe.weights))
        return cfg

    def _write_job(self, job: Job) -> None:
        write_text(self._job, json.dumps({'format': JOB_FORMAT, **asdict(job)}, indent=2))
