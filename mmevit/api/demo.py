"""The quick start: train a small detector on generated pictures of shapes."""

from pathlib import Path

from ..data.shapes import generate
from ..utils.outputs import Kind, Outputs
from ..utils.parameters import Folder
from .predict import predict
from .test import test
from .train import train

CONFIG = 'mmevit::demo/retinanet_evit_shapes.py'
SHAPES = Kind('set of shapes', rb'"file_name": "(train|val)_0001\.jpg"')


def demo(out: Folder = 'work_dirs/quickstart', *, data_only: bool = False) -> dict[str, float]:
    """Generate pictures of shapes, train a small detector on them, and score it.

    Args:
        out: The folder for the data, the run and the drawn predictions. A rerun continues.
        data_only: Only generate the data.
    """
    out = Path(out).absolute()
    data = out / 'data'
    labels = [data / f'annotations/instances_{split}2017.json' for split in ('train', 'val')]
    for file in labels:
        Outputs().check(file, SHAPES)
    generate(data)
    if data_only:
        return {}
    run = train(CONFIG, data_root=data, work_dir=out, resume=True, no_validate=True)
    assert run.checkpoint
    metrics = test(CONFIG, run.checkpoint, data_root=data, work_dir=out)
    predict(run.checkpoint, [str(data / 'val2017')], out=out / 'pictures')
    return metrics
