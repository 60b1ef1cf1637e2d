"""The quick start: train a small detector on generated pictures of shapes."""

from pathlib import Path

from ..data.shapes import generate
from .predict import predict
from .test import test
from .train import train

CONFIG = 'mmevit::demo/retinanet_evit_shapes.py'


def demo(out: Path, *, data_only: bool = False) -> dict[str, float]:
    """Fills out/data and out/pictures, and returns the metrics. A rerun continues."""
    data = out / 'data'
    generate(data)
    if data_only:
        return {}
    run = train(CONFIG, data_root=data, work_dir=out, resume=True, no_validate=True)
    assert run.checkpoint
    metrics = test(CONFIG, run.checkpoint, data_root=data, work_dir=out)
    predict(run.checkpoint, [str(data / 'val2017')], out=out / 'pictures')
    return metrics
