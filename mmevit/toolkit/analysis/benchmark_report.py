"""Run the benchmark, save its measurements, and report them."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from mmengine.device import get_device

from ...utils.console import table
from ...utils.errors import InputError
from ...utils.files import FilePath, write_text
from ...utils.machine import describe_device, warn_if_bf16_is_emulated
from ...utils.outputs import OutputGuard
from ..datasets.image_inputs import find_images
from ..inference.images import as_rgb
from ..inference.load import load
from ..inference.timing import TIMED_IMAGES, time_models
from .allocator import keep_freed_memory
from .benchmark import Case, matmul_rate, measure
from .benchmark_tables import benchmark_table, plot_benchmark


def compare_backbones(
    models: Sequence[str], cases: Sequence[Case], repeats: int, out: Path, device: str
) -> Iterator[str]:
    precisions = list(dict.fromkeys(case.precision for case in cases))
    if torch.device(device).type not in ('cpu', 'cuda'):
        raise InputError(f'The benchmark cannot time {device}. Use --device cpu or cuda.')
    if any(case.scope == 'step' for case in cases) and device != get_device():
        raise InputError('--scopes step ignores --device. Set CUDA_VISIBLE_DEVICES instead.')
    if min(min(case.size) for case in cases) < 64:
        raise InputError("mmdet's backbones need sides of 64 or more. Give a larger --shape.")
    guard, figures, plot = OutputGuard('benchmark'), out / 'benchmark.json', out / 'benchmark.png'
    guard.check(figures, plot)
    if 'bf16' in precisions:
        warn_if_bf16_is_emulated(device)
    machine = f'{describe_device(device)}, torch {torch.__version__}'
    if device == 'cpu':
        is_kept = keep_freed_memory()
        machine += ', freed memory kept for every model' if is_kept else ", the system's allocator"
    rates = {precision: matmul_rate(precision, device) for precision in precisions}
    speeds = ', '.join(f'{rate / 1e9:.1f} in {precision}' for precision, rate in rates.items())
    yield f'{machine}\nPeak GMAC/s, in a large matrix product: {speeds}.'

    done: dict[str, list[dict[str, Any]]] = {}
    for case in dict.fromkeys(cases):
        done[str(case)] = measure(list(dict.fromkeys(models)), case, repeats, device)
        for row in done[str(case)]:  # the fraction of the peak that it reaches
            row['share'] = row.get('macs') and row['macs'] / row['median'] / rates[case.precision]
        records = [record for rows in done.values() for record in rows]
        content = {'machine': machine, 'matmul_rate': rates, 'results': records}
        write_text(figures, json.dumps(content, indent=1))
        guard.record(figures)
        yield benchmark_table(str(case), done[str(case)])
    plot_benchmark(plot, done, machine)
    guard.record(plot)
    yield f'Saved benchmark.json and benchmark.png in {out}.'


def compare_files(
    files: Sequence[FilePath], images: FilePath, repeats: int, out: Path, device: str | None
) -> Iterator[str]:
    guard, figures = OutputGuard('benchmark'), out / 'benchmark.json'
    guard.check(figures)
    models = {str(file): load(file, device=device) for file in files}
    first, paths = models[str(files[0])], find_images([str(images)])[:TIMED_IMAGES]
    seconds = time_models(models, [as_rgb(first.read(path)) for path in paths], repeats)
    machine = describe_device(first.device)
    write_text(figures, json.dumps(dict(machine=machine, seconds=seconds)))
    guard.record(figures)
    rows = [
        [name, f'{1000 * s:.0f}', f'{seconds[str(files[0])] / s:.2f}x']
        for name, s in seconds.items()
    ]
    yield f'{machine}\n\n' + table(['', 'ms/image', 'Speed'], rows)
    yield f'Saved benchmark.json in {out}.'
