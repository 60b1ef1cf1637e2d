"""Write a config for a user's labelled pictures."""

import os
from typing import Any

from ..config.writing import child_config
from ..data.labelled_images import (
    Split,
    fill_sizes,
    image_problems,
    locate_images,
    reader_for,
    refuse_images,
)
from ..data.labels.coco import read_coco
from ..data.labels.label_set import size_of
from ..models.variants import BY_NAME, Variant, variant_named
from ..models.weights import identify, read_weights
from ..utils.errors import InputError
from ..utils.files import write_text


def new_config(
    *,
    train: str,
    val: str,
    images: str,
    out: str,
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
    chosen = _variant_of(pretrained, variant) if pretrained else variant_named(variant or 'tiny')
    text = child_config(
        _split(train, images, image_options),
        _split(val, val_images or images, image_options),
        detector=detector,
        variant=chosen,
        pretrained=pretrained,
        size=size,
        epochs=epochs,
        light=light,
        image_options=image_options,
    )
    write_text(out, text)


def _variant_of(file: str, asked: str | None) -> Variant:
    held = identify(read_weights(file).state)
    found = next((v for v in BY_NAME.values() if held == f'{v.network}-{v.arch.title()}'), None)
    if not found:
        raise InputError(f'{file} holds {held}, which is no variant. Write its config yourself.')
    if asked and variant_named(asked) != found:
        raise InputError(f'{file} holds {held}, not the variant {asked}. Drop --variant.')
    return found


def _split(path: str, folder: str, image_options: dict[str, Any]) -> Split:
    labels = read_coco(path)
    labels.report()
    locate_images(labels, folder)
    reader = reader_for(labels, **image_options)
    fill_sizes(labels, folder, reader)
    problems = image_problems(
        list(labels.images.values()),
        lambda image: reader.probe(os.path.join(folder, image['file_name']), size_of(image)),
        'Checking images',
    )
    refuse_images(path, problems)
    return Split(labels, folder)
