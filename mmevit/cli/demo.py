"""Generate pictures of shapes, train a small detector on them, and score it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..config import load_config
from ..data.shapes import generate

CONFIG = 'mmevit::demo/retinanet_evit_shapes.py'


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--out', default='work_dirs/quickstart', help='folder (default: %(default)s)'
    )
    parser.add_argument('--data-only', action='store_true', help='only generate OUT/data')


def run(args: Namespace) -> None:
    from . import parse  # here, as that module imports this one

    out = Path(args.out).absolute()
    generate(out / 'data')
    print(f'Generated the data in {out / "data"}.')
    if args.data_only:
        return
    checkpoint = str(out / f'epoch_{load_config(CONFIG).train_cfg.max_epochs}.pth')
    folders = ['--data-root', str(out / 'data'), '--work-dir', str(out)]
    for command in (
        ['train', CONFIG, *folders, '--resume', '--no-validate'],
        ['test', CONFIG, checkpoint, *folders],
        ['predict', checkpoint, str(out / 'data/val2017'), '--out', str(out / 'pictures')],
    ):
        step = parse(command)
        step.run(step)
