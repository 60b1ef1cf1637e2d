"""From a labelled folder to a model worth shipping."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ..accelerate.device import choose_device
from ..config.loading import load_config
from ..config.writing import Recipe
from ..data.data_set import read_data_set
from ..data.labelled_images import image_options
from ..models.teacher import check_transformers
from ..utils.console import inform
from ..utils.errors import InputError
from ..utils.parameters import (
    DetectorName,
    Exif,
    Existing,
    File,
    Folder,
    LabelFormat,
    Positive,
    Size,
    VariantName,
)
from .distill import distill as distil
from .estimate import describe_work
from .fit_folder import FitFolder, Job
from .fit_results import Fitted, conclude
from .new_config import warn_of_no_weights, with_weights
from .train import train


def fit(
    data: Existing,
    out: Folder,
    *,
    images: Folder | None = None,
    split: str | None = None,
    format: LabelFormat | None = None,
    size: Size | None = None,
    light: bool = False,
    epochs: Positive | None = None,
    variant: VariantName | None = None,
    detector: DetectorName = 'retinanet',
    pretrained: File | None = None,
    from_scratch: bool = False,
    distill: bool = False,
    exif: Exif | None = None,
    bit_depth: Positive | None = None,
) -> Fitted:
    """From a labelled folder to a model and a report. The same command continues a run.

    Args:
        data: A folder with labels in any format, its data.yaml, or one label file.
        out: The folder for model.pth, report.html and config.py.
        images: The folder of the pictures, if it is not found.
        split: The split to train on. By default train.
        format: Which labels to read, where the folder holds several kinds.
        size: The sides to fit the pictures into. By default their own, up to 1333 and 800.
        light: Use a narrow head, for small machines.
        epochs: How long to train. By default suited to the number of pictures.
        variant: The size of EViT. By default that of `pretrained`, or tiny.
        detector: RetinaNet for boxes, or Mask R-CNN for masks too.
        pretrained: Weights to start the backbone from. By default those that come with mmevit.
        from_scratch: Start from random weights.
        distill: First distil the backbone further, on the training pictures.
        exif: Read turned photographs upright, or as they are stored.
        bit_depth: How many bits of a 16-bit image hold data.
    """
    folder = FitFolder(Path(out).absolute())
    if folder.path.resolve().is_relative_to(Path(data).resolve()):
        raise InputError(f'{out} lies inside {data}, which is never written to. Choose another.')
    choose_device()
    recipe = Recipe(detector, size=size, epochs=epochs, light=light, exif=exif, bit_depth=bit_depth)
    recipe = with_weights(recipe, variant, pretrained, from_scratch)
    begun = folder.read_job()
    if begun and begun.distils and not (begun.recipe.weights or pretrained or from_scratch):
        recipe, distill = replace(recipe, weights=None), True  # as earlier releases did by default
    must_distil = distill and not folder.distilled.exists()
    if must_distil:
        check_transformers()

    data_set = read_data_set(data, images, format, **image_options(exif, bit_depth))
    data_set = data_set.for_training(split)
    splits, account = data_set.splits, data_set.account()
    inform(f'{account}\n')
    folders = {name: splits[name].images for name in ('train', 'val')}
    job = Job(recipe.suited_to(splits['train'].labels), distill, folders)
    if begun:
        folder.check_same(begun, job, splits)
        job = begun if folder.config.exists() else replace(begun, images=folders)
    if not folder.config.exists():
        folder.write(job, splits)
    cfg = load_config(folder.config)
    if not recipe.weights and cfg.model.backbone.get('pretrained') == 'auto':
        cfg.model.backbone.pretrained = False  # an earlier release's config does not say so

    warn_of_no_weights(recipe, from_scratch or distill)
    inform('\n'.join(describe_work(cfg, splits['train'], recipe.variant, must_distil)))
    if must_distil:
        distil(
            folder.labels('train'),
            folder.distilled,
            variant=recipe.variant.name,
            pretrained=recipe.weights,
            images=job.images['train'],
            bit_depth=bit_depth,
            **_continuing(folder.path / 'distill'),
        )
    train(cfg, **_continuing(folder.path / 'train'))

    return conclude(folder, cfg, splits, account, choose_device())


def _continuing(work_dir: Path) -> dict[str, Any]:
    return dict(work_dir=work_dir, resume=work_dir.exists())
