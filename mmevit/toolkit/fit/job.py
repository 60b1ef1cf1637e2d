"""`fit` resumes a run only if the options, the data and the starting weights are unchanged."""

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
    """The folder belongs to another run."""


@dataclass(frozen=True)
class Identity:
    """What has to be unchanged for a run to be resumed."""

    options: dict[str, Any]  # those that the user gave, as JSON holds them
    splits: dict[str, str]  # the digest of each split's images and labels

    @classmethod
    def of(cls, given: Mapping[str, Any], splits: Mapping[str, Split]) -> 'Identity':
        options = {name: value for name, value in given.items() if value is not None}
        weights = options.get('pretrained', '')
        if os.path.isfile(weights):
            options['pretrained'] = f'(a file with the digest {digest(weights).hex()})'
        digests = {name: _digest_of(split) for name, split in splits.items()}
        return cls(json.loads(json.dumps(options)), digests)

    def check_options(self, begun: 'Identity', folder: object) -> None:
        """Raise AnotherJob if the run in `folder` was begun with other options."""
        for name in {**begun.options, **self.options}:
            if begun.options.get(name) != self.options.get(name):
                raise other_options(folder, name, begun.options.get(name), self.options.get(name))

    def check_splits(self, begun: 'Identity', folder: object) -> None:
        """Raise AnotherJob if the run in `folder` was begun with other images or labels."""
        for name in {**begun.splits, **self.splits}:
            if begun.splits.get(name) != self.splits.get(name):
                raise other_data(folder, name)


@dataclass(frozen=True)
class Job:
    """The content of job.json."""

    recipe: Recipe
    distill: bool  # whether the backbone is distilled first, from the recipe's weights
    images: dict[str, str]  # for each split, the folder that its file names start from
    minutes: float | None = None
    identity: Identity | None = None  # which the folders of mmevit 0.1 lack
    # The text of its `config`, the digest of its `model` and the chosen `epoch`.
    finished: dict[str, Any] = field(default_factory=dict)
    has_older_splits: bool = False  # made by an earlier release, whose rules were different


def deciding_options(options: FitOptions) -> dict[str, Any]:
    """The options that change the model, normalized. None stands for the default."""
    return dict(
        size=options.sides,
        epochs=options.epochs,
        light=options.light,
        batch_size=options.batch_size,
        flip=options.flip,
        masks=options.masks,
        seed=options.seed or None,
        backbone=options.backbone,
        exif=options.image_options.exif,
        bit_depth=options.image_options.bit_depth,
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
        f'{_as_typed(name, asked)}. Repeat its options to resume it, or choose another --out.'
    )


def other_data(folder: object, split: str) -> AnotherJob:
    return AnotherJob(
        f'{folder} holds a run with other labels or images in its {split} split. Choose another '
        '--out. To fine-tune its model, add --pretrained and its model.pth.'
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
    """An image's objects as text that does not depend on their ids or their order."""
    rows = []
    for annotation in annotations:
        box = [round(float(value), 3) for value in annotation['bbox']]
        fields = (annotation[key] for key in ('iscrowd', 'segmentation'))
        rows.append(json.dumps([labels.class_of(annotation), box, *fields]))
    return sorted(rows)


def _digest_of(split: Split) -> str:
    objects = split.labels.by_image().values()
    images = [
        [digest(path).hex(), *described(split.labels, own)]
        for path, own in zip(split.paths(), objects, strict=True)
    ]
    return hashlib.blake2b(json.dumps(sorted(images)).encode(), digest_size=16).hexdigest()
