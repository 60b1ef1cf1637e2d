"""The commands `attention`, `complexity` and `benchmark`."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from ...coco.options import ImageOptions
from ...utils.errors import InputError
from ...utils.outputs import OutputGuard, unused_path
from ...utils.parameters import Exif, Existing, File, Flag, Folder, Positive, Shape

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


def attention(
    checkpoint: Existing,
    image: Existing,
    *,
    out: File | None = None,
    point: Annotated[tuple[int, int], Flag(metavar=('X', 'Y'))] | None = None,
    stage: Literal[1, 2, 3, 4] = 2,
    config: File | None = None,
    exif: Exif | None = None,
    bit_depth: Positive | None = None,
    device: str | None = None,
) -> Path:
    """Draw the attention maps of the shallow and the deep fovea for one point of an image.

    Args:
        checkpoint: A checkpoint of a detector or a classifier.
        image: An image file.
        out: The .png, .jpg, .pdf or .svg file to write. By default a new one:
            work_dirs/attention.png, then attention-2.png, and so on.
        point: The query pixel. By default the center.
        stage: The stage whose last block is shown.
        config: A config to use in place of the one stored in the checkpoint.
        exif: Whether to apply the EXIF orientation of a photograph. By default it is applied.
        bit_depth: How many bits of a 16-bit image hold data.
        device: A device such as cpu or cuda:1. By default a GPU if there is one.

    Returns:
        The file that was written.
    """
    from .attention_figure import draw_attention

    out = Path(out) if out else unused_path('work_dirs/attention.png')
    if out.suffix not in ('.png', '.jpg', '.pdf', '.svg'):
        raise InputError(f'{out} must end in .png, .jpg, .pdf or .svg.')
    guard = OutputGuard('attention', inputs=[checkpoint, image, config])
    guard.check(out)
    image_options = ImageOptions(exif, bit_depth)
    draw_attention(checkpoint, image, out, point, stage, config, image_options, device)
    guard.record(out)
    return out


def complexity(
    config: str,
    *,
    shape: Shape | None = None,
    cfg_options: Mapping[str, Any] | None = None,
) -> 'tuple[tuple[int, int], dict[str, Cost]]':
    """Count a model's parameters and FLOPs, with attention included.

    Args:
        config: A config file, or a name from `mmevit configs`.
        shape: The input size. By default 800 1344 for a detector, and 224 224 for a classifier.
        cfg_options: Config entries to override.

    Returns:
        The input's height and width, and the cost of the backbone and of the whole model.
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
    out: Folder | None = None,
    device: str | None = None,
    files: Sequence[Existing] | None = None,
    pictures: Existing | None = None,
) -> Iterator[str]:
    """Measure the latency and the peak memory of EViT and other backbones, or of your models.

    Args:
        repeats: How many times to time each model.
        out: The folder for benchmark.json and benchmark.png. By default a new one:
            work_dirs/benchmark, then benchmark-2, and so on.
        device: A device such as cpu or cuda:1. By default a GPU if there is one.

    Args for backbones:
        models: The backbones to compare.
        scopes: What to time: the backbone, the whole RetinaNet, or a step of the training loop.
        modes: A forward pass alone (inference), or with the backward pass (training).
        precisions: The precisions to time.
        shape: The input size. Repeat the flag for several.
        batch: The batch size. By default 1, and 2 for a training step.

    Args for your own models:
        files: The .pth and .onnx files to time, from an image to its predictions.
        pictures: A folder of images to time `files` on.

    Yields:
        The report, one part at a time. benchmark.json is saved after each.
    """
    from ...utils.machine import choose_device
    from .benchmark import Case
    from .benchmark_report import compare_backbones, compare_files

    out = Path(out) if out else unused_path('work_dirs/benchmark')
    if files or pictures:
        stock = (MODELS, ('backbone',), ('inference', 'training'), ('fp32',), ((800, 1344),), None)
        if not (files and pictures) or (models, scopes, modes, precisions, shape, batch) != stock:
            raise InputError('Give --files and --pictures together, and no option for backbones.')
        yield from compare_files(files, pictures, repeats, out, device)
        return
    cases = [
        Case(scope, 'training', precision, (height, width), batch or 2)
        if scope == 'step'
        else Case(scope, mode, precision, (height, width), batch or 1)
        for scope, mode, precision, (height, width) in product(scopes, modes, precisions, shape)
    ]
    yield from compare_backbones(models, cases, repeats, out, choose_device(device))
