"""The commands `fit` and `new-config`."""

from typing import TYPE_CHECKING

from ...coco.options import ImageOptions
from ...models.variants import VariantName
from ...utils.parameters import Exif, Existing, File, Folder, LabelFormat, Positive, Sides
from .options import DetectorName, FitOptions, Minutes, TimmName

if TYPE_CHECKING:
    from .results import FitResult


def fit(
    data: Existing,
    out: Folder | None = None,
    *,
    images: Folder | None = None,
    split: str | None = None,
    format: LabelFormat | None = None,
    time: Minutes | None = None,
    size: Sides | None = None,
    light: bool | None = None,
    epochs: Positive | None = None,
    batch_size: Positive | None = None,
    flip: bool | None = None,
    masks: bool | None = None,
    seed: int | None = None,
    variant: VariantName | None = None,
    backbone: TimmName | None = None,
    detector: DetectorName | None = None,
    pretrained: File | None = None,
    from_scratch: bool = False,
    distill: bool = False,
    device: str | None = None,
    amp: bool | None = None,
    exif: Exif | None = None,
    bit_depth: Positive | None = None,
) -> 'FitResult':
    """Fine-tune a detector on a dataset, and write a report. The same command resumes a run.

    Args:
        data: The dataset: a folder with labels in any format, its data.yaml, or one label file.
        out: The folder for model.pth, report.html and config.py. By default work_dirs/DATA.
        images: The folder of the images, if it is not found automatically.
        split: The split to train on. By default train.
        format: The label format to read, if the folder holds several.
        time: The time budget in minutes. By default 30 on a CPU, and no limit on a GPU.
        size: The input size. By default chosen from the object sizes and the time budget.
        light: Freeze the backbone's first stage, and use a light head if the head is new. By
            default on for a CPU.
        epochs: The number of epochs. By default chosen from the dataset and the time budget.
        batch_size: The batch size. By default 4, or 2 at a large input size.
        flip: Augment with horizontal flips. By default only if every class is one of COCO's,
            since a flip turns a left arrow into a right one.
        masks: Predict instance masks as well as boxes. By default only if `pretrained` does.
        seed: The random seed. By default 0.
        variant: The EViT variant. By default that of `pretrained`, or tiny.
        backbone: A timm model to use in place of EViT, to compare the two.
        detector: The detector. By default the pretrained GFL or that of `pretrained`, and
            RetinaNet if only the backbone is pretrained.
        pretrained: A model to fine-tune, or weights for the backbone. By default evit-tiny-coco,
            the starting point that comes with mmevit (COCO AP 8.7).
        from_scratch: Start from randomly initialized weights.
        distill: Distill the backbone on the training images first.
        device: The device, such as cpu or cuda:1. By default a GPU if there is one.
        amp: Use mixed precision. By default on for CUDA, and for CPUs with bf16.
        exif: Apply or ignore the images' EXIF orientation. By default as the labels need.
        bit_depth: How many bits of a 16-bit image hold data.
    """
    arguments = dict(locals())  # for the command that the report suggests
    from .run import run_fit

    options = FitOptions(
        time=time,
        size=size,
        light=light,
        epochs=epochs,
        batch_size=batch_size,
        flip=flip,
        masks=masks,
        seed=seed,
        variant=variant,
        backbone=backbone,
        detector=detector,
        pretrained=pretrained,
        from_scratch=from_scratch,
        distill=distill,
        device=device,
        amp=amp,
        image_options=ImageOptions(exif, bit_depth),
    )
    return run_fit(data, out, images, split, format, options, arguments)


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
    time: Minutes | None = None,
    size: Sides | None = None,
    light: bool | None = None,
    epochs: Positive | None = None,
    flip: bool | None = None,
    masks: bool | None = None,
    variant: VariantName | None = None,
    detector: DetectorName | None = None,
    pretrained: File | None = None,
    from_scratch: bool = False,
    force: bool = False,
    exif: Exif | None = None,
    bit_depth: Positive | None = None,
) -> None:
    """Write the config that `fit` would train on this machine, to edit and train yourself.

    Args:
        train: The dataset: a folder with labels in any format, its data.yaml, or one label file.
        out: The config to write, a .py file.
        val: A second dataset or label file to validate on. By default `fit`'s validation split.
        images: The folder of the images, if it is not found automatically.
        val_images: The folder of the validation images, if it is another.
        split: The split to train on. By default train.
        val_split: The split to validate on. By default val.
        format: The label format to read, if a folder holds several.
        time: The time budget in minutes. By default 30 on a CPU, and no limit on a GPU.
        size: The input size. By default chosen from the object sizes and the time budget.
        light: Freeze the backbone's first stage, and use a light head if the head is new. By
            default on for a CPU.
        epochs: The number of epochs. By default chosen from the dataset and the time budget.
        flip: Augment with horizontal flips. By default only if every class is one of COCO's.
        masks: Predict instance masks as well as boxes. By default only if `pretrained` does.
        variant: The EViT variant. By default that of `pretrained`, or tiny.
        detector: The detector. By default the pretrained GFL or that of `pretrained`, and
            RetinaNet if only the backbone is pretrained.
        pretrained: A model to fine-tune, or weights for the backbone. By default evit-tiny-coco,
            the starting point that comes with mmevit (COCO AP 8.7).
        from_scratch: Start from randomly initialized weights.
        force: Replace the files that an earlier call wrote, unless they have been edited.
        exif: Apply or ignore the images' EXIF orientation. By default as the labels need.
        bit_depth: How many bits of a 16-bit image hold data.
    """
    from ...utils.console import inform
    from ...utils.outputs import OutputGuard
    from ..datasets.reading import read_dataset
    from .new_config import check_config_path, write_config
    from .plan import machine_for, plan
    from .starting_point import starting_point

    options = FitOptions(
        time=time,
        size=size,
        light=light,
        epochs=epochs,
        flip=flip,
        masks=masks,
        variant=variant,
        detector=detector,
        pretrained=pretrained,
        from_scratch=from_scratch,
        image_options=ImageOptions(exif, bit_depth),
    )
    guard = OutputGuard('new-config', [train, val, pretrained])
    check_config_path(out, force, guard)
    start = starting_point(options)
    image_options = start.recipe.image_options
    data = read_dataset(train, images, format, image_options=image_options)
    if val:
        other = read_dataset(val, val_images or images, format, image_options=image_options)
        other.report()
        data, split = data.with_validation(other.split(val_split, '--val-split'), split), None
    elif val_split:
        data, split = data.with_validation(data.split(val_split, '--val-split'), split), None
    data = data.for_training(split, start.trained_on)
    inform(str(data.summary()))
    recipe = plan(start, data.splits, options, machine_for(options))
    write_config(out, recipe, data.splits, force, guard)
