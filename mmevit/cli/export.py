"""Export a backbone, a classifier or RetinaNet to ONNX, and check it against PyTorch."""

from argparse import ArgumentParser
from typing import Any

from ..api.export import export
from .options import add_cfg_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('config', help='config; leave it out to use the one in the checkpoint')
    add_cfg_options(parser)
    # With nargs='?', argparse would refuse a flag between the two.
    parser.add_argument('checkpoint', help='checkpoint file').required = False
    parser.add_argument('--out', required=True, metavar='FILE', help='ONNX file to write')
    parser.add_argument('--backbone', action='store_true', help='export the backbone alone')


def run(out: str, config: str, checkpoint: str | None = None, **options: Any) -> None:
    if checkpoint is None:  # the one file given is the checkpoint
        export(config, out=out, **options)
    else:
        export(checkpoint, config=config, out=out, **options)
    print(f"Wrote {out}. ONNX Runtime gives PyTorch's results at another size than the traced.")
