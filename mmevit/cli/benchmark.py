"""Time EViT beside mmdet's backbones, and measure their peak memory."""

import json
from argparse import ArgumentParser, Namespace
from itertools import product, starmap
from pathlib import Path

import torch

from ..analysis import benchmark_report as report
from ..analysis.benchmark import Case, Results, benchmark, matmul_rate
from ..analysis.contenders import BACKBONES
from ..errors import InputError
from ..hardware import describe_device, warn_if_bf16_is_emulated
from ..output import write_text
from .options import add_device, positive

MODELS = ['evit-small', 'evit-small-plain', 'evit2024-small', 'pvtv2-b2', 'swin-t', 'resnet-50']


def add_arguments(parser: ArgumentParser) -> None:
    for flag, choices, default in (
        ('--models', list(BACKBONES), MODELS),
        ('--scopes', ['backbone', 'detector'], ['backbone']),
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
    parser.add_argument('--batch', type=positive, default=1, help='default: %(default)s')
    parser.add_argument('--repeats', type=positive, default=5, help='default: %(default)s')
    parser.add_argument(
        '--out', default='work_dirs/benchmark', help='folder (default: %(default)s)'
    )
    add_device(parser)


def run(args: Namespace) -> None:
    sizes = [(height, width) for height, width in args.shape or [(800, 1344)]]
    if torch.device(args.device).type not in ('cpu', 'cuda'):
        raise InputError(f'The benchmark cannot time {args.device}. Use --device cpu or cuda.')
    if min(map(min, sizes)) < 64:
        raise InputError("mmdet's backbones need sides of 64 or more. Give a larger --shape.")
    machine = f'{describe_device(args.device)}, torch {torch.__version__}'
    rates = {precision: matmul_rate(precision, args.device) for precision in args.precisions}
    print(machine)
    for precision, rate in rates.items():
        print(
            f'A large {precision} matrix product runs at {rate / 1e9:.1f} G multiply-adds a second.'
        )
    if 'bf16' in args.precisions:
        warn_if_bf16_is_emulated(args.device)

    cases = list(
        starmap(Case, product(args.scopes, args.modes, args.precisions, sizes, [args.batch]))
    )
    results: Results = {}
    for case, row in benchmark(list(dict.fromkeys(args.models)), cases, args.repeats, args.device):
        print('\n' + report.table(case, row), flush=True)
        results[case] = row
        content = {'machine': machine, 'matmul_rate': rates, 'results': report.records(results)}
        write_text(Path(args.out, 'benchmark.json'), json.dumps(content, indent=1))
    report.plot(results, machine, Path(args.out, 'benchmark.png'))
    print(f'\nSaved benchmark.json and benchmark.png in {args.out}.')
