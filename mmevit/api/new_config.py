"""Write a config for a user's labelled pictures."""

import json
import os
from pathlib import Path
from typing import Any

from ..config.writing import child_config
from ..data.labelled_images import read_split
from ..data.labels.writing import as_coco
from ..models.variants import BY_NAME, Variant, variant_named
from ..models.weights import identify, read_weights
from ..utils.console import inform
from ..utils.errors import InputError
from ..utils.files import write_text


def new_config(
    *,
    train: str,
    val: str,
    out: str,
    images: str | None = None,
    val_images: str | None = None,
    detector: str = 'retinanet',
    variant: str | None = None,
    pretrained: str | None = None,
    size: tuple[int, int] | None = None,
    epochs: int | None = None,
    light: bool = False,
    force: bool = False,
    **image_options: Any,
) -> None:
    if not out.endswith('.py'):
        raise InputError(f'A config is a Python file, so {out} must end in .py.')
    if os.path.exists(out) and not force:
        raise InputError(f'{out} exists. Choose another name, or pass --force.')
    chosen = variant_of(pretrained, variant) if pretrained else variant_named(variant or 'tiny')
    given = {
        'train': read_split(train, images, **image_options),
        'val': read_split(val, val_images or images, **image_options),
    }
    # Training reads COCO files, so other labels are converted to one beside the config.
    converted = {
        name: split.saved_as(Path(out).with_suffix(f'.{name}.json'))
        for name, split in given.items()
        if Path(split.labels.path).suffix.lower() != '.json'
    }
    for split in converted.values():
        if os.path.exists(split.labels.path) and not force:
            raise InputError(f'{split.labels.path} exists. Choose another name, or pass --force.')
    splits = given | converted
    text = child_config(
        splits['train'],
        splits['val'],
        detector=detector,
        variant=chosen,
        pretrained=pretrained,
        size=size,
        epochs=epochs,
        light=light,
        image_options=image_options,
    )
    for name, split in converted.items():
        write_text(split.labels.path, json.dumps(as_coco(split.labels)))
        inform(f'Converted {given[name].labels.path} to {split.labels.path}.')
    write_text(out, text)


def variant_of(file: str, asked: str | None) -> Variant:
    held = identify(read_weights(file).state)
    found = next((v for v in BY_NAME.values() if held == v.name), None)
    if not found:
        raise InputError(f'{file} holds {held}, which is no variant. Write its config yourself.')
    if asked and variant_named(asked) != found:
        raise InputError(f'{file} holds {held}, not the variant {asked}. Drop --variant.')
    return found
