"""The commands `attention`, `complexity` and `benchmark`."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from ...coco.options import ImageOptions
from ...utils.errors import InputError
from ...utils.keywords import with_flat_options
from ...utils.outputs import ANYTHING, BENCHMARK, CHART, NOTHING, Outputs
from ...utils.parameters import Existing, File, Flag, Folder, Positive, Shape

if TYPE_CHECKING:
    from .complexity import Cost


Model = Annotated[
    Literal[
        'evit-tiny', 'evit-small', 'evit-base', 'evit-large',
        'evit2024-tiny', 'evit2024-small', 'evit2024-base', 'evit2024-large',
        'evit-small-cp', 'evit-small-plain', 'evit-small-stock', 'evit-small-coarse',
        'evit-small-300', 'pvtv2-b2', 'timm-pvtv2-b2', 'swin-t', 'resnet-50',
    ],
    Flag(metavar='NAME'),
]  # fmt: skip
PEER: Model = 'timm-pvtv2-b2' if find_spec('timm') else 'pvtv2-b2'
MODELS: Sequence[Model] = (
    'evit-small',
    'evit-small-300',
    'evit2024-small',
    PEER,
    'swin-t',
    'resnet-50',
)


@with_flat_options
def attention(
    checkpoint: Existing,
    image: Existing,
    *,
    out: File = 'work_dirs/attention.png',
    point: Annotated[tuple[int, int], Flag(metavar=('X', 'Y'))] | None = None,
    stage: Literal[1, 2, 3, 4] = 2,
    config: File | None = None,
    pictures: ImageOptions,
    device: str | None = None,
) -> None:
    """Draw where the shallow and the deep fovea look from one point of an image.

    Args:
        checkpoint: A checkpoint of a detector or a classifier.
        image: An image file.
        out: The .png, .jpg, .pdf or .svg file to write.
        point: The pixel to look from. By default the center.
        stage: The stage whose last block is shown.
        config: A config to use in place of the one stored in the checkpoint.
        device: Such as cpu or cuda:1. By default the best one.
    """
    from .attention_figure import draw_attention

    Outputs(checkpoint, image, config).check(out, CHART)
    if Path(out).suffix not in ('.png', '.jpg', '.pdf', '.svg'):
        raise InputError(f'{out} must end in .png, .jpg, .pdf or .svg.')
    draw_attention(checkpoint, image, out, point, stage, config, pictures, device)


def complexity(
    config: str,
    *,
    shape: Shape | None = None,
    cfg_options: Mapping[str, Any] | None = None,
) -> 'tuple[tuple[int, int], dict[str, Cost]]':
    """Count a model's parameters and FLOPs, with attention included.

    Args:
        config: A config file, or a name from `mmevit configs`.
        shape: The input's size. By default 800 1344 for a detector, 224 224 for a classifier.
        cfg_options: Config entries to override.

    Returns:
        The height and width that were counted, and the cost of the backbone and of the whole.
    """
    from ...config.building import task_of
    from ...config.loading import load_config
    from .complexity import PAPER_SHAPES, costs_of

    cfg = load_config(config, cfg_options)
    size = shape or PAPER_SHAPES[task_of(cfg)]
    return size, costs_of(cfg, size)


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
        files: Your own .pth and .onnx models, to time from an image to its results instead.
        pictures: A folder of images to time `files` on.

    Yields:
        The report, a part at a time. benchmark.json is saved after each.
    """
    from ...utils.machine import choose_device
    from .benchmark import Case
    from .benchmark_report import compare_backbones, compare_files

    figures = Path(out, 'benchmark.json')
    Outputs().check(figures, BENCHMARK)
    Outputs().check(figures.with_suffix('.png'), ANYTHING if figures.exists() else NOTHING)
    if files or pictures:
        stock = (MODELS, ('backbone',), ('inference', 'training'), ('fp32',), ((800, 1344),), None)
        if not (files and pictures) or (models, scopes, modes, precisions, shape, batch) != stock:
            raise InputError('--files and --pictures go together, and with no flag for backbones.')
        yield compare_files(files, pictures, repeats, out, device)
        return
    cases = [
        Case(scope, 'training', precision, (height, width), batch or 2)
        if scope == 'step'
        else Case(scope, mode, precision, (height, width), batch or 1)
        for scope, mode, precision, (height, width) in product(scopes, modes, precisions, shape)
    ]
    yield from compare_backbones(models, cases, repeats, out, choose_device(device))
