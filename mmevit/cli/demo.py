"""The quick start: train a small detector on generated images of shapes."""

from collections.abc import Iterator
from pathlib import Path

from ..toolkit.evaluate.commands import test
from ..toolkit.inference.commands import predict
from ..toolkit.train.commands import train
from ..utils.outputs import OutputGuard
from ..utils.parameters import Folder
from .printing import print_metrics

CONFIG = 'mmevit::demo/retinanet_evit_shapes.py'


def demo(out: Folder = 'work_dirs/quickstart', *, data_only: bool = False) -> None:
    """Generate images of shapes, train a small detector on them, and score it.

    Args:
        out: The folder for the data, the run and the drawn predictions. A second run resumes.
        data_only: Only generate the data.
    """
    from ..toolkit.datasets.shapes import generate

    folder = Path(out).absolute()
    data = folder / 'data'
    guard = OutputGuard('demo')
    guard.check(*_generated_files(data))
    try:
        generate(data)
    finally:
        guard.record(*_generated_files(data))
    if not data_only:
        trained = train(CONFIG, data_root=data, work_dir=folder, resume=True, no_validate=True)
        assert trained.checkpoint  # the config has a checkpoint hook
        metrics = test(CONFIG, trained.checkpoint, data_root=data, work_dir=folder)
        predict(trained.checkpoint, [str(data / 'val2017')], out=folder / 'pictures')
        print_metrics(metrics)
    print(f'The data is in {Path(out, "data")}.')
    if not data_only:
        print(f'The predictions are drawn in {Path(out, "pictures")}.')


def _generated_files(data: Path) -> Iterator[Path]:
    """Yield the existing files whose names `generate` uses."""
    for split in ('train', 'val'):
        yield from data.glob(f'annotations/instances_{split}2017.json')
        yield from data.glob(f'{split}2017/{split}_*.jpg')
