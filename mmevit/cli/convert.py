from functools import wraps
from typing import Any

from ..toolkit.datasets.commands import convert


@wraps(convert)
def run(out: str, **options: Any) -> None:
    splits, images, losses = convert(out=out, **options)
    counts = {name: len(split.labels.images) for name, split in splits.items()}
    objects = sum(len(split.labels.annotations) for split in splits.values())
    print(f'Wrote {out}: {sum(counts.values())} images and {objects} annotations.', end=' ')
    if images:
        print(f'Its file names start from {images}.')
    else:
        print(f'Its splits are {", ".join(f"{name} ({n})" for name, n in counts.items())}.')
    for loss in losses:
        print(loss)
