"""What a new run starts from: a whole detector, a pretrained backbone, or random weights."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from ...checkpoints.pretrained import locate
from ...checkpoints.safe_config import safe_config
from ...checkpoints.stored_config import stored_config
from ...checkpoints.weights import Weights, identify, read_weights, variant_of
from ...coco.metainfo import classes_in, match_names
from ...coco.options import ImageOptions
from ...config.building import Task, inference_dataset, task_of
from ...config.detection import scale_of
from ...models.timm_backbone import timm_channels
from ...models.variants import BY_NAME, variant_named
from ...models.zoo import PREFIX, PRETRAINED_DETECTOR, no_weights, pretrained_for
from ...utils.console import inform, warn
from ...utils.errors import InputError
from ..datasets.disjoint_splits import trained_classes
from ..datasets.hashes import NO_IMAGES, TrainingImages
from ..datasets.split import Split
from .model_entries import MASK_GFL, MAX_KEYS, has_light_head
from .options import DETECTORS, FitOptions, longer_first
from .recipe import Recipe

TIMM = 'timm/'


class StartingPoint(NamedTuple):
    recipe: Recipe  # with the choices that depend on the data still open
    trained_on: TrainingImages = NO_IMAGES  # the images that the weights were trained on
    classes: tuple[str, ...] = ()  # of the detector that the user gave to fine-tune


def starting_point(options: FitOptions) -> StartingPoint:
    """By default the pretrained detector. If only a backbone is taken, by default a RetinaNet."""
    recipe = Recipe(
        options.detector or ('gfl' if options.masks else 'retinanet'),
        variant=variant_named(options.variant or 'tiny'),
        size=options.sides,
        epochs=options.epochs,
        light=options.light,
        image_options=options.image_options,
        batch_size=options.batch_size,
        flip=options.flip,
        masks=bool(options.masks) or options.detector == 'mask_rcnn',
        seed=options.seed or 0,
        backbone=options.backbone,
    )
    if options.backbone:
        return StartingPoint(_from_timm(recipe, options.backbone, options))
    name = options.pretrained or _default_weights(recipe, options)
    if options.from_scratch or not name:
        return StartingPoint(recipe)

    weights = read_weights(locate(name))
    recipe = replace(recipe, weights=weights.name)
    trained_on = TrainingImages.from_metadata(weights.record)
    if not options.distill and (whole := _from_detector(recipe, weights, options)):
        classes = classes_in(weights.meta.get('dataset_meta')) if options.pretrained else ()
        return StartingPoint(whole, trained_on, classes)
    return StartingPoint(replace(recipe, variant=variant_of(weights, options.variant)), trained_on)


def _default_weights(recipe: Recipe, options: FitOptions) -> str | None:
    is_tiny_gfl = recipe.variant == BY_NAME['tiny'] and options.detector in (None, 'gfl')
    if is_tiny_gfl and not options.distill:
        return PREFIX + PRETRAINED_DETECTOR
    return pretrained_for(recipe.variant)


def _from_timm(recipe: Recipe, name: str, options: FitOptions) -> Recipe:
    if options.variant or options.pretrained or not name.startswith(TIMM):
        raise InputError(
            '--backbone takes timm/NAME, such as timm/resnet18.a1_in1k, and goes with neither '
            '--variant nor --pretrained.'
        )
    channels = timm_channels(name.removeprefix(TIMM))
    return replace(recipe, channels=channels, weights=None if options.from_scratch else name)


def _from_detector(recipe: Recipe, weights: Weights, options: FitOptions) -> Recipe | None:
    """The recipe that fine-tunes the whole detector. None if the options ask for another head."""
    if 'cfg' not in weights.meta or not any('_head.' in key for key in weights.state):
        return None
    stored = stored_config(weights.meta, weights.name)
    if task_of(stored) is not Task.DETECTION:
        return None
    cfg = safe_config(stored, weights.name)
    model = cfg.model.to_dict()
    has_masks = any(word in repr(model) for word in ("'mask_head'", "'panoptic_head'"))
    is_light = has_light_head(model)
    names = {kind: name for name, kind in DETECTORS.items()} | {MASK_GFL: 'gfl'}
    known = names.get(model['type'])
    is_gfl = known == 'gfl'  # which can add or drop a mask head, and has no light form
    is_as_asked = options.light in (None, is_light) and options.masks in (None, has_masks)
    if options.detector not in (None, known) or not (is_gfl or is_as_asked):
        inform(f'The options ask for another head, so only the backbone of {weights.name} is used.')
        return None
    if options.variant:
        variant_of(weights, options.variant)  # which must agree

    # A user's model works best at the size and with the attention that it was trained with.
    size = longer_first(scale_of(cfg))
    if weights.name == PREFIX + PRETRAINED_DETECTOR:
        size, model['backbone']['max_keys'] = None, MAX_KEYS
    held = identify(weights.state)
    return replace(
        recipe,
        detector=known or ('mask_rcnn' if has_masks else 'retinanet'),
        variant=next((each for each in BY_NAME.values() if each.name == held), recipe.variant),
        size=recipe.size or size,
        light=recipe.light if is_gfl else is_light,
        masks=has_masks if options.masks is None else options.masks,
        image_options=ImageOptions.of(inference_dataset(cfg)).updated(options.image_options),
        whole_model=model,
    )


def log_start(start: StartingPoint, splits: Mapping[str, Split], options: FitOptions) -> None:
    """Tell the user what the run will go without: pretrained weights, classes, or masks."""
    recipe = start.recipe
    if not (recipe.weights or options.from_scratch or options.distill):
        warn(
            f'{no_weights(recipe.variant)} So training starts from random weights. '
            'For a better model, distill the backbone first, or give --pretrained.'
        )
    kept = match_names(trained_classes(splits['train'].labels), start.classes)
    if dropped := [name for name in start.classes if name not in kept]:
        warn(
            f'{len(dropped)} class(es) of {options.pretrained} have no training labels here, and '
            f'are dropped from the new model: {", ".join(dropped)}.'
        )
    annotations = [a for name in ('train', 'val') for a in splits[name].labels.annotations]
    if not recipe.masks and options.masks is None and all(a['segmentation'] for a in annotations):
        inform('The labels have masks. Add --masks to train the model to predict them too.')
