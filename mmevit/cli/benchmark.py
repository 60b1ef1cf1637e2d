"""Time EViT beside its peers, and measure their peak memory."""

from argparse import ArgumentParser
from typing import Any

from ..analysis.peers import BACKBONES
from ..api.benchmark import MODELS, benchmark
from .options import add_device, positive


def add_arguments(parser: ArgumentParser) -> None:
    for flag, choices, default in (
        ('--models', list(BACKBONES), MODELS),
        ('--scopes', ['backbone', 'detector', 'step'], ['backbone']),
        ('--modes', ['inference', 'training'], ['inference', 'training']),
        ('--precisions', ['fp32', 'bf16'], ['fp32']),
    ):
        text = f'any of {", ".join(choices)} (default: {" ".join(default)})'
        parser.add_argument(
            flag, nargs='+', choices=choices, default=default, metavar='NAME', help=text
        )
    parser.add_argument(
        '--shape',
        nargs=2,
        type=positive,
        action='append',
        metavar=('HEIGHT', 'WIDTH'),
        help='input size; repeat the flag for several (default: 800 1344)',
    )
    parser.add_argument('--batch', type=positive, help="default: 1, and 2 for the scope 'step'")
    parser.add_argument('--repeats', type=positive, default=5, help='default: %(default)s')
    parser.add_argument(
        '--out', default='work_dirs/benchmark', help='folder (default: %(default)s)'
    )
    add_device(parser)


def run(out: str, **options: Any) -> None:
    for part in benchmark(out=out, **options):
        print(part, end='\n\n', flush=True)
    print(f'Saved benchmark.json and benchmark.png in {out}.')
