"""Write a config for a user's labelled pictures."""

import os
from pathlib import Path

from ..config.data_profile import warn_of_tiny_objects
from ..config.recipe import Recipe
from ..config.writing import child_config
from ..data.data_set import read_data_set
from ..data.fingerprints import Fingerprint
from ..data.labelled_images import Split, image_options
from ..data.labels.writing import write_coco
from ..data.splits import check_classes, kept_apart
from ..utils.console import inform
from ..utils.errors import InputError
from ..utils.files import write_text
from ..utils.outputs import COCO_LABELS, CONFIG, Kind, Outputs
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
from .starting_weights import learnt_by, starting_recipe, warn_of_no_weights, with_weights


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
    size: Size | None = None,
    epochs: Positive | None = None,
    light: bool = False,
    force: bool = False,
    exif: Exif | None = None,
    bit_depth: Positive | None = None,
) -> None:
    """Write a config for your own labelled pictures.

    Args:
        train: A folder with labels in any format, its data.yaml, or one label file.
        out: The config to write, a .py file.
        val: A second set or file, to validate on. By default the split that fit would take.
        images: The folder of the pictures, if it is not found.
        val_images: The same for validation, if that has its own folder.
        split: The split to train on. By default train.
        val_split: The split to validate on. By default val.
        format: Which labels to read, where a folder holds several kinds.
        detector: GFL or RetinaNet for boxes, or Mask R-CNN for masks too.
        variant: The size of EViT. By default that of `pretrained`, or tiny.
        pretrained: Weights to start the backbone from. By default those that come with mmevit.
        from_scratch: Start from random weights.
        size: The sides to fit the pictures into. By default their own, up to 1333 and 800.
        epochs: How long to train. By default suited to the number of pictures.
        light: Use a narrow head, and freeze the first stage, for small machines.
        force: Replace the config and the label files that an earlier call wrote.
        exif: Read turned photographs upright, or as they are stored.
        bit_depth: How many bits of a 16-bit image hold data.
    """
    out = Path(out)
    if out.suffix != '.py':
        raise InputError(f'A config is a Python file, so {out} must end in .py.')
    _check_is_free(out, CONFIG, force, Outputs(train, val))
    recipe = Recipe(detector, size=size, epochs=epochs, light=light, exif=exif, bit_depth=bit_depth)
    if detector == 'gfl':  # which comes as a whole
        recipe = starting_recipe(recipe.checked(), detector, variant, pretrained, from_scratch)
    else:
        recipe = with_weights(recipe.checked(), variant, pretrained, from_scratch)
    options = image_options(exif, bit_depth)
    data = read_data_set(train, images, format, **options)
    if val or split or val_split:
        other = read_data_set(val, val_images or images, format, **options) if val else data
        given = {'train': data.split(split) if split else data.declared_training()}
        given['val'] = other.split(val_split if val else val_split or 'val')
        for each in {id(data): data, id(other): other}.values():
            each.report()
        given = _kept_apart(given, learnt_by(recipe))
    else:
        data = data.for_training(trained_on=learnt_by(recipe))
        inform(str(data.account()))
        given = {name: data.splits[name] for name in ('train', 'val')}

    # Training reads COCO files, so other labels are converted to one beside the config.
    converted = {
        name: out.with_suffix(f'.{name}.json')
        for name, part in given.items()
        if not part.labels.is_whole_file
    }
    for file in converted.values():
        _check_is_free(file, COCO_LABELS, force, Outputs(train, val))
    files = [converted.get(name, part.labels.path) for name, part in given.items()]
    recipe = recipe.suited_to(given['train'].labels)
    text = child_config(given['train'], given['val'], files, recipe)
    warn_of_tiny_objects(given['train'].labels, recipe.sides)
    for name, file in converted.items():
        write_coco(given[name].labels, file)
        inform(f'Converted the {name} labels of {given[name].labels.path} to {file}.')
    write_text(out, text)
    warn_of_no_weights(recipe, from_scratch)


def _check_is_free(path: Path, kind: Kind, force: bool, outputs: Outputs) -> None:
    if os.path.exists(path) and not force:
        raise InputError(f'{path} exists. Choose another name, or pass --force.')
    outputs.check(path, kind)


def _kept_apart(given: dict[str, Split], trained_on: list[Fingerprint]) -> dict[str, Split]:
    splits, remarks, drawn = kept_apart(given, trained_on)
    for remark in remarks + check_classes(splits):
        inform(str(remark))
    if drawn:
        inform(f'That left no validation pictures, so {drawn} were drawn from training.')
    return {name: splits[name] for name in given}
