"""Time EViT beside its peers, and measure their peak memory."""

import json
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal

import torch
from mmengine.device import get_device

from ..accelerate.device import choose_device, describe_device, warn_if_bf16_is_emulated
from ..analysis.benchmark import (
    TIMED_PICTURES,
    Case,
    Measurement,
    matmul_rate,
    measure,
    time_models,
)
from ..analysis.peers import TIMM_PVT
from ..data.image_inputs import find_images
from ..inference.pictures import as_rgb
from ..utils.console import table
from ..utils.errors import InputError
from ..utils.files import FilePath, make_folder, write_text
from ..utils.outputs import ANYTHING, BENCHMARK, NOTHING, Outputs
from ..utils.parameters import Existing, Flag, Folder, Positive, Shape
from ..visualize.benchmark import benchmark_table, plot_benchmark
from .load import load

Model = Annotated[
    Literal[
        'evit-tiny', 'evit-small', 'evit-base', 'evit-large',
        'evit2024-tiny', 'evit2024-small', 'evit2024-base', 'evit2024-large',
        'evit-small-cp', 'evit-small-plain', 'evit-small-stock', 'evit-small-coarse',
        'evit-small-300', 'pvtv2-b2', 'timm-pvtv2-b2', 'swin-t', 'resnet-50',
    ],
    Flag(metavar='NAME'),
]  # fmt: skip
PEER = TIMM_PVT if find_spec('timm') else 'pvtv2-b2'
MODELS: Any = ('evit-small', 'evit-small-300', 'evit2024-small', PEER, 'swin-t', 'resnet-50')


def benchmark(
    *,
    models: Sequence[Model] = MODELS,
    scopes: Sequence[Literal['backbone', 'detector', 'step']] = ('backbone',),
    modes: Sequence[Literal['inference', 'training']] = ('inference', 'training'),
    precisions: Sequence[Literal['fp32', 'bf16']] = ('fp32',),
    shape: Sequence[Shape] = ((800, 1344),),
    batch: Positive | None = None,
    repeats: Positive = 5,
    out: Folder = 'work_dirs/benchmark',
    device: str | None = None,
    files: Sequence[Existing] | None = None,
    pictures: Existing | None = None,
) -> Iterator[str]:
    """Time EViT beside its peers, and measure their peak memory.

    Args:
        models: By default evit-small, the same with at most 300 keys, evit2024-small, PVTv2-B2,
            swin-t and resnet-50.
        scopes: What to time: the backbone, the whole RetinaNet, or a step of the training loop.
        modes: A forward pass alone, or with the backward pass.
        precisions: The number formats to time.
        shape: The input's size. Repeat the flag for several.
        batch: Images at a time. By default 1, and 2 for a step.
        repeats: How often to time each model.
        out: The folder for benchmark.json and benchmark.png.
        device: Such as cpu or cuda:1. By default the best one.
        files: Your own .pth and .onnx models, to time from a picture to its results instead.
        pictures: A folder of pictures to time `files` on.

    Yields:
        The report, a part at a time. benchmark.json is saved after each.
    """
    figures = Path(out, 'benchmark.json')
    Outputs().check(figures, BENCHMARK)
    Outputs().check(figures.with_suffix('.png'), ANYTHING if figures.exists() else NOTHING)
    if files or pictures:
        stock = (MODELS, ('backbone',), ('inference', 'training'), ('fp32',), ((800, 1344),), None)
        if not (files and pictures) or (models, scopes, modes, precisions, shape, batch) != stock:
            raise InputError('--files and --pictures go together, and with no flag for backbones.')
        yield _compare_files(files, pictures, repeats, out, device)
        return
    device = choose_device(device)
    if torch.device(device).type not in ('cpu', 'cuda'):
        raise InputError(f'The benchmark cannot time {device}. Use --device cpu or cuda.')
    if 'step' in scopes and device != get_device():
        raise InputError('A runner takes the best device. Choose it with CUDA_VISIBLE_DEVICES.')
    if min(map(min, shape)) < 64:
        raise InputError("mmdet's backbones need sides of 64 or more. Give a larger --shape.")
    make_folder(out)
    if 'bf16' in precisions:
        warn_if_bf16_is_emulated(device)
    machine = f'{describe_device(device)}, torch {torch.__version__}'
    rates = {precision: matmul_rate(precision, device) for precision in precisions}
    speeds = ', '.join(f'{rate / 1e9:.1f} in {precision}' for precision, rate in rates.items())
    yield f'{machine}\nG multiply-adds a second in a large matrix product: {speeds}.'

    cases = [
        Case(scope, 'training', precision, (height, width), batch or 2)
        if scope == 'step'
        else Case(scope, mode, precision, (height, width), batch or 1)
        for scope, mode, precision, (height, width) in product(scopes, modes, precisions, shape)
    ]
    done: dict[str, list[dict[str, Any]]] = {}
    for case, row in measure([*dict.fromkeys(models)], [*dict.fromkeys(cases)], repeats, device):
        done[str(case)] = [_record(name, case, result) for name, result in row.items()]
        records = [record for rows in done.values() for record in rows]
        content = {'machine': machine, 'matmul_rate': rates, 'results': records}
        write_text(Path(out, 'benchmark.json'), json.dumps(content, indent=1))
        yield benchmark_table(str(case), done[str(case)])
    plot_benchmark(Path(out, 'benchmark.png'), done, machine)


def _compare_files(
    files: Sequence[FilePath], pictures: FilePath, repeats: int, out: FilePath, device: str | None
) -> str:
    make_folder(out)
    models = {str(file): load(file, device=device) for file in files}
    first, paths = models[str(files[0])], find_images([str(pictures)])[:TIMED_PICTURES]
    seconds = time_models(models, [as_rgb(first.read(path)) for path in paths], repeats)
    machine = describe_device(first.device)
    write_text(Path(out, 'benchmark.json'), json.dumps(dict(machine=machine, seconds=seconds)))
    rows = [
        [name, f'{1000 * s:.0f}', f'{seconds[str(files[0])] / s:.2f}x']
        for name, s in seconds.items()
    ]
    return f'{machine}\n\n' + table(['', 'ms a picture', 'Speed'], rows)


def _record(name: str, case: Case, result: Measurement | None) -> dict[str, Any]:
    record = {'model': name, **case._asdict()}
    if not result:
        return record | {'out_of_memory': True}
    return record | vars(result) | {'median': result.median, 'spread': result.spread}
