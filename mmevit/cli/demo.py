"""The quick start: train a small detector on generated images of shapes."""

from pathlib import Path

from ..toolkit.evaluate.commands import test
from ..toolkit.inference.commands import predict
from ..toolkit.train.commands import train
from ..utils.outputs import Kind, Outputs
from ..utils.parameters import Folder
from .printing import print_metrics

CONFIG = 'mmevit::demo/retinanet_evit_shapes.py'
SHAPES = Kind('set of shapes', rb'"file_name": "(train|val)_0001\.jpg"')


def run(out: Folder = 'work_dirs/quickstart', *, data_only: bool = False) -> None:
    """Generate images of shapes, train a small detector on them, and score it.

    Args:
        out: The folder for the data, the run and the drawn predictions. A rerun continues.
        data_only: Only generate the data.
    """
    from ..toolkit.datasets.shapes import generate

    folder = Path(out).absolute()
    data = folder / 'data'
    for split in ('train', 'val'):
        Outputs().check(data / f'annotations/instances_{split}2017.json', SHAPES)
    generate(data)
    if not data_only:
        trained = train(CONFIG, data_root=data, work_dir=folder, resume=True, no_validate=True)
        metrics = test(CONFIG, trained.checkpoint, data_root=data, work_dir=folder)
        predict(trained.checkpoint, [str(data / 'val2017')], out=folder / 'pictures')
        print_metrics(metrics)
    print(f'The data is in {Path(out, "data")}.')
    if not data_only:
        print(f'The predictions are drawn in {Path(out, "pictures")}.')
