"""What the folder of a `fit` run keeps, so that the same command continues it."""

import json
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from mmengine.config import Config

from ..config.writing import LIGHT_WIDTH, Recipe, child_config
from ..data.files import read_json
from ..data.index import real_paths
from ..data.labelled_images import Split
from ..data.labels.coco import read_coco
from ..data.labels.label_set import LabelSet
from ..data.labels.writing import write_coco
from ..models.variants import Variant
from ..utils.errors import InputError
from ..utils.files import make_folder, write_text


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    distils: bool  # from the recipe's weights, before it trains
    images: dict[str, str]  # for train and val, the folder that their file names start from


class FitFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config, self.distilled = path / 'config.py', path / 'pretrained.pth'
        self._job, self._first_config = path / 'job.json', path / 'labels/config.original'

    def labels(self, split: str) -> Path:
        return self.path / f'labels/{split}.json'

    def read_job(self) -> Job | None:
        if self._job.exists():
            job = read_json(self._job)
            recipe = Recipe(**job['recipe'])
            size = recipe.size and (recipe.size[0], recipe.size[1])
            recipe = replace(recipe, variant=Variant(*recipe.variant), size=size)
            return Job(recipe, job['distils'], job['images'])
        if self._first_config.exists():
            return self._job_in_first_config()
        if self.config.exists():
            raise InputError(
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

    def check_same(self, begun: Job, job: Job, splits: Mapping[str, Split]) -> None:
        for name in ('train', 'val', 'test'):
            if not self._has_labels(name, splits.get(name), begun.images.get(name)):
                raise self._refusal(f'other labels or pictures in its {name} split')
        if (begun.recipe, begun.distils) != (job.recipe, job.distils):
            raise self._refusal('other options')

    def _has_labels(self, name: str, split: Split | None, folder: str | None) -> bool:
        if not split or not self.labels(name).exists():
            return not split and not self.labels(name).exists()
        kept = Split(read_coco(self.labels(name)), folder or '')
        if folder and sorted(real_paths(kept.paths())) != sorted(real_paths(split.paths())):
            return False
        return _contents(kept.labels) == _contents(split.labels)

    def _refusal(self, difference: str) -> InputError:
        return InputError(
            f'{self.path} holds a run with {difference}. Repeat its command to continue it, edit '
            'its config.py, or choose another --out.'
        )

    def _job_in_first_config(self) -> Job:
        """Earlier releases kept only the config as they first wrote it."""
        cfg = Config.fromstring(self._first_config.read_text(encoding='utf-8'), '.py')
        backbone, dataset = cfg.model.backbone, cfg.val_dataloader.dataset
        weights = (backbone.get('init_cfg') or {}).get('checkpoint')
        distils = weights == str(self.distilled)
        recipe = Recipe(
            detector='retinanet' if cfg.model.type == 'RetinaNet' else 'mask_rcnn',
            variant=Variant(backbone.type, backbone.arch),
            weights=None if distils else weights,
            size=cfg.resize.scale,
            epochs=cfg.train_cfg.max_epochs,
            light=cfg.model.neck.out_channels == LIGHT_WIDTH,
            exif=dataset.get('exif'),
            bit_depth=dataset.get('bit_depth'),
            slows_deep_fovea=True,
        )
        prefixes = {n: cfg[f'{n}_dataloader'].dataset.data_prefix.img for n in ('train', 'val')}
        images = {n: os.path.abspath(os.path.join(cfg.data_root, p)) for n, p in prefixes.items()}
        return Job(recipe, distils, images)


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
