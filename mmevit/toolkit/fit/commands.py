"""The commands `fit` and `new-config`."""

from pathlib import Path
from typing import TYPE_CHECKING

from ...coco.options import ImageOptions
from ...models.variants import VariantName
from ...utils.console import inform
from ...utils.errors import InputError
from ...utils.keywords import with_flat_options
from ...utils.outputs import CONFIG, Outputs
from ...utils.parameters import Existing, File, Folder, LabelFormat, Positive, Sides
from .options import DetectorName, FitOptions

if TYPE_CHECKING:
    from .results import FitResult


@with_flat_options
def fit(data: Existing, out: Folder | None = None, *, options: FitOptions) -> 'FitResult':
    """From a labelled folder to a model and a report. The same command continues a run.

    Args:
        data: A folder with labels in any format, its data.yaml, or one label file.
        out: The folder for model.pth, report.html and config.py. By default work_dirs/DATA.
    """
    from .run import run_fit

    return run_fit(data, out, options)


@with_flat_options
def new_config(
    *,
    train: Existing,
    out: File,
    val: Existing | None = None,
    images: Folder | None = None,
    val_images: Folder | None = None,
    split: str | None = None,
    val_split: str | None = None,
    format: LabelFormat | None = None,
    detector: DetectorName = 'retinanet',
    variant: VariantName | None = None,
    pretrained: File | None = None,
    from_scratch: bool = False,
    size: Sides | None = None,
    epochs: Positive | None = None,
    light: bool = False,
    force: bool = False,
    pictures: ImageOptions,
) -> None:
    """Write a config for your own labelled images.

    Args:
        train: A folder with labels in any format, its data.yaml, or one label file.
        out: The config to write, a .py file.
        val: A second set or file, to validate on. By default the split that fit would take.
        images: The folder of the images, if it is not found.
        val_images: The same for validation, if that has its own folder.
        split: The split to train on. By default train.
        val_split: The split to validate on. By default val.
        format: Which labels to read, where a folder holds several kinds.
        detector: GFL or RetinaNet for boxes, or Mask R-CNN for masks too.
        variant: The size of EViT. By default that of `pretrained`, or tiny.
        pretrained: Weights to start the backbone from. By default those that come with mmevit.
        from_scratch: Start from random weights.
        size: The sides to fit the images into. By default their own, up to 1333 and 800.
        epochs: How long to train. By default suited to the number of images.
        light: Use a narrow head, and freeze the first stage, for small machines.
        force: Replace the config and the label files that an earlier call wrote.
    """
    from ..datasets.reading import read_dataset
    from .new_config import check_is_free, write_config
    from .starting_weights import (
        recipe_from_backbone,
        starting_recipe,
        trained_on_by,
        warn_of_no_weights,
    )

    out = Path(out)
    if out.suffix != '.py':
        raise InputError(f'A config is a Python file, so {out} must end in .py.')
    outputs = Outputs(train, val)
    check_is_free(out, CONFIG, force, outputs)
    options = FitOptions(
        detector=detector,
        variant=variant,
        pretrained=pretrained,
        from_scratch=from_scratch,
        size=size,
        epochs=epochs,
        light=light,
        pictures=pictures,
    )
    recipe = starting_recipe(options) if detector == 'gfl' else recipe_from_backbone(options)
    data = read_dataset(train, images, format, image_options=pictures)
    if val:
        other = read_dataset(val, val_images or images, format, image_options=pictures)
        other.report()
        data, split = data.with_validation(other.split(val_split, '--val-split'), split), None
    elif val_split:
        data, split = data.with_validation(data.split(val_split, '--val-split'), split), None
    data = data.for_training(split, trained_on_by(recipe))
    inform(str(data.summary()))
    write_config(out, recipe, data.splits, force, outputs)
    warn_of_no_weights(recipe, from_scratch)
