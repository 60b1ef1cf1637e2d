"""What makes two runs of `fit` the same job: their options, images, labels and weights."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...checkpoints.pretrained import locate
from ...coco.annotations import Annotations, Record
from ...models.variants import variant_named
from ...utils.errors import InputError
from ..datasets.files import digest
from ..datasets.split import Split
from .options import FitOptions
from .recipe import Recipe


class AnotherJob(InputError):
    """The folder is taken."""


@dataclass(frozen=True)
class Identity:
    options: dict[str, Any]  # those that were given, as JSON holds them
    splits: dict[str, str]  # the digest of each one's images and labels

    @classmethod
    def of(cls, given: Mapping[str, Any], splits: Mapping[str, Split]) -> 'Identity':
        options = {name: value for name, value in given.items() if value is not None}
        weights = options.get('pretrained', '')
        if os.path.isfile(weights):
            options['pretrained'] = f'(a file with the digest {digest(weights).hex()})'
        digests = {name: _digest_of(split) for name, split in splits.items()}
        return cls(json.loads(json.dumps(options)), digests)

    def check_is(self, begun: 'Identity', folder: object) -> None:
        for name in {**begun.options, **self.options}:
            if begun.options.get(name) != self.options.get(name):
                raise other_options(folder, name, begun.options.get(name), self.options.get(name))
        for name in {**begun.splits, **self.splits}:
            if begun.splits.get(name) != self.splits.get(name):
                raise other_data(folder, name)


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    distils: bool  # from the recipe's weights, before it trains
    images: dict[str, str]  # for each split, the folder that its file names start from
    minutes: float | None = None
    identity: Identity | None = None  # which the folders of mmevit 0.1 lack
    finished: dict[str, Any] = field(default_factory=dict)  # its `config` text and chosen `epoch`


def deciding_options(options: FitOptions) -> dict[str, Any]:
    """Those that change the model, each in one spelling. None stands for the default."""
    return dict(
        size=options.sides,
        epochs=options.epochs,
        light=options.light,
        batch_size=options.batch_size,
        seed=options.seed or None,
        backbone=options.backbone,
        exif=options.pictures.exif,
        bit_depth=options.pictures.bit_depth,
        detector=options.detector,
        time=options.time and float(options.time),
        variant=options.variant and variant_named(options.variant).name,
        pretrained=options.pretrained and locate(options.pretrained),
        from_scratch=options.from_scratch or None,
        distill=options.distill or None,
    )


def other_options(folder: object, name: str, begun: Any, asked: Any) -> AnotherJob:
    return AnotherJob(
        f'{folder} holds a run with {_as_typed(name, begun)}, and you ask for '
        f'{_as_typed(name, asked)}. Repeat its options to continue it, or choose another --out.'
    )


def other_data(folder: object, split: str) -> AnotherJob:
    return AnotherJob(
        f'{folder} holds a run with other labels or images in its {split} split. Choose another '
        '--out. To go on from its model, add --pretrained and its model.pth.'
    )


def _as_typed(name: str, value: Any) -> str:
    flag = name.replace('_', '-')
    if value is None:
        return f'no --{flag}'
    if isinstance(value, bool):
        return f'--{flag}' if value else f'--no-{flag}'
    if isinstance(value, tuple | list):
        value = ' '.join(map(str, value))
    return f'--{flag} {value:g}' if isinstance(value, float) else f'--{flag} {value}'


def described(labels: Annotations, annotations: Iterable[Record]) -> list[str]:
    """An image's objects, whatever their ids and their order."""
    rows = []
    for annotation in annotations:
        box = [round(float(value), 3) for value in annotation['bbox']]
        fields = (annotation[key] for key in ('iscrowd', 'segmentation'))
        rows.append(json.dumps([labels.class_of(annotation), box, *fields]))
    return sorted(rows)


def _digest_of(split: Split) -> str:
    objects = split.labels.by_image().values()
    pictures = [
        [digest(path).hex(), *described(split.labels, own)]
        for path, own in zip(split.paths(), objects, strict=True)
    ]
    return hashlib.blake2b(json.dumps(sorted(pictures)).encode(), digest_size=16).hexdigest()
