"""What the folder of a `fit` run keeps, so that the same command continues it."""

import json
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from mmengine.config import Config

from ..config.loading import load_config
from ..config.recipe import Recipe
from ..config.writing import LIGHT_WIDTH, child_config
from ..data.files import read_json
from ..data.index import real_paths
from ..data.labelled_images import Split
from ..data.labels.coco import read_coco
from ..data.labels.label_set import LabelSet
from ..data.labels.writing import write_coco
from ..data.locations import datasets, metrics
from ..models.variants import Variant
from ..utils.errors import InputError
from ..utils.files import make_folder, write_text


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    distils: bool  # from the recipe's weights, before it trains
    images: dict[str, str]  # for train and val, the folder that their file names start from
    minutes: float | None = None

    def options(self) -> dict[str, Any]:
        """The value that each of `fit`'s options has here."""
        recipe = self.recipe
        own = dict(time=self.minutes, distill=self.distils, from_scratch=not recipe.weights)
        return vars(recipe) | own | dict(pretrained=recipe.weights)


class AnotherJob(InputError):
    """The folder is taken."""


class FitFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config, self.distilled = path / 'config.py', path / 'pretrained.pth'
        self._job, self._first_config = path / 'job.json', path / 'labels/config.original'

    def labels(self, split: str) -> Path:
        return self.path / f'labels/{split}.json'

    def job_to_continue(self, given: Mapping[str, Any], splits: Mapping[str, Split]) -> Job | None:
        """An option that is not given keeps its value. The folder and the data may have moved."""
        if not (job := self._read_job()):
            return None
        begun = job.options()
        for name, value in given.items():
            if value is not None and _shown(name, value) != _shown(name, begun[name]):
                raise self._refusal(
                    f'{_shown(name, begun[name])}, and you ask for {_shown(name, value)}',
                    'Leave that out to continue it, edit its config.py, or choose another --out.',
                )
        images = {}
        for name in ('train', 'val', 'test'):
            if (folder := self._picture_folder(name, splits.get(name))) is None:
                raise self._refusal(
                    f'other labels or pictures in its {name} split',
                    'Choose another --out. To go on from its model, add --pretrained and its '
                    'model.pth.',
                )
            images[name] = folder
        weights = given.get('pretrained') or job.recipe.weights
        return replace(job, recipe=replace(job.recipe, weights=weights), images=images)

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
            for metric in metrics(cfg, split) if split != 'train' else ():
                if Path(metric.ann_file).parts[-2:] == own:
                    metric.ann_file = str(self.labels(name))
        backbone, weights = (
            cfg.model.backbone,
            str(self.distilled) if job.distils else job.recipe.weights,
        )
        for holder, key in ((cfg, 'load_from'), (backbone.get('init_cfg') or {}, 'checkpoint')):
            if weights and os.path.basename(holder.get(key) or '') == os.path.basename(weights):
                holder[key] = weights
        if not job.recipe.weights and backbone.get('pretrained') == 'auto':
            backbone.pretrained = False  # an earlier release's config does not say so
        return cfg

    def _read_job(self) -> Job | None:
        if self._job.exists():
            job = read_json(self._job)
            recipe = Recipe(**job['recipe'])
            size = recipe.size and (recipe.size[0], recipe.size[1])
            recipe = replace(recipe, variant=Variant(*recipe.variant), size=size)
            return Job(recipe, job['distils'], job['images'], job['minutes'])
        if self._first_config.exists():
            return self._job_in_first_config()
        if self.config.exists():
            raise AnotherJob(
                f'{self.config} exists, and is not from `mmevit fit`. Choose another --out.'
            )
        return None

    def write(self, job: Job, splits: Mapping[str, Split]) -> None:
        """The config comes last, and so shows that the rest is there."""
        recipe = replace(job.recipe, weights=str(self.distilled)) if job.distils else job.recipe
        files = self.labels('train'), self.labels('val')
        text = child_config(splits['train'], splits['val'], files, recipe)
        make_folder(self.path)
        for name, split in splits.items():
            write_coco(split.labels, self.labels(name))
        write_text(self._job, json.dumps(asdict(job), indent=2))
        write_text(self.config, text)

    def _picture_folder(self, name: str, split: Split | None) -> str | None:
        """Where the kept labels' file names now start from, or None if they are not `split`'s."""
        if not split or not self.labels(name).exists():
            return None if split or self.labels(name).exists() else ''
        kept, paths = read_coco(self.labels(name)), split.paths()
        if _contents(kept) != _contents(split.labels):
            return None
        tail = os.sep + os.path.normpath(next(iter(kept.images.values()))['file_name'])
        folders = [
            split.images,
            *(path.removesuffix(tail) for path in paths if path.endswith(tail)),
        ]
        wanted = sorted(real_paths(paths))
        return next(
            (f for f in folders if sorted(real_paths(Split(kept, f).paths())) == wanted), None
        )

    def _refusal(self, difference: str, remedy: str) -> AnotherJob:
        return AnotherJob(f'{self.path} holds a run with {difference}. {remedy}')

    def _job_in_first_config(self) -> Job:
        """Earlier releases kept only the config as they first wrote it."""
        cfg = Config.fromstring(self._first_config.read_text(encoding='utf-8'), '.py')
        backbone, dataset = cfg.model.backbone, cfg.val_dataloader.dataset
        weights = (backbone.get('init_cfg') or {}).get('checkpoint')
        first_place = Path(os.path.normpath(cfg.val_evaluator.ann_file)).parents[1]
        distils = weights == str(first_place / self.distilled.name)
        recipe = Recipe(
            detector='retinanet' if cfg.model.type == 'RetinaNet' else 'mask_rcnn',
            variant=Variant(backbone.type, backbone.arch),
            weights=None if distils else weights,
            size=cfg.resize.scale,
            epochs=cfg.train_cfg.max_epochs,
            light=cfg.model.neck.out_channels == LIGHT_WIDTH,
            exif=dataset.get('exif'),
            bit_depth=dataset.get('bit_depth'),
            batch_size=cfg.train_dataloader.batch_size,
            slows_deep_fovea=True,
        )
        return Job(recipe, distils, {})


def _shown(name: str, value: Any) -> str:
    """As on the command line. Weights go by their file's name, since they may have moved."""
    flag = '--' + name.replace('_', '-')
    if value is None or value is False:
        return f'no {flag}'
    if name == 'pretrained':
        value = os.path.basename(value)
    elif isinstance(value, Variant):
        value = value.name
    elif isinstance(value, tuple | list):
        value = ' '.join(map(str, value))
    elif name == 'time':
        value = f'{value:g}'
    return flag if value is True else f'{flag} {value}'


def _contents(labels: LabelSet) -> Counter:
    """The pictures and their objects, whatever their ids and their order."""

    def described(annotation: dict) -> str:
        fields = (annotation[key] for key in ('iscrowd', 'segmentation'))
        box = [round(float(value), 3) for value in annotation['bbox']]
        return json.dumps([labels.class_of(annotation), box, *fields])

    return Counter(
        (os.path.basename(labels.images[key]['file_name']), frozenset(map(described, annotations)))
        for key, annotations in labels.by_image().items()
    )
