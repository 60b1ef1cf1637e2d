"""What a new run starts from: the pretrained weights, a backbone, or a whole detector."""

from dataclasses import replace

from ...checkpoints.pretrained import (
    PREFIX,
    PRETRAINED_DETECTOR,
    locate,
    no_weights,
    pretrained_for,
)
from ...checkpoints.stored_config import safe_config, stored_config
from ...checkpoints.weights import Weights, identify, read_weights, variant_of
from ...coco.options import ImageOptions
from ...config.building import Task, inference_dataset, task_of
from ...config.detection import scale_of
from ...models.timm_backbone import timm_channels
from ...models.variants import BY_NAME, variant_named
from ...utils.console import inform, warn
from ...utils.errors import InputError
from ..datasets.hashes import NO_IMAGES, TrainingImages
from .model_entries import has_narrow_head
from .options import DETECTORS, FitOptions, longer_first
from .recipe import Recipe

TIMM = 'timm/'


def starting_recipe(options: FitOptions) -> Recipe:
    """By default the pretrained detector. Where only a backbone is taken, by default a RetinaNet."""
    takes_a_head = not (options.backbone or options.from_scratch or options.distill)
    is_tiny = variant_named(options.variant or 'tiny') == BY_NAME['tiny']
    if takes_a_head and (options.pretrained or (is_tiny and options.detector in (None, 'gfl'))):
        weights = read_weights(locate(options.pretrained or PREFIX + PRETRAINED_DETECTOR))
        if whole := _from_whole_detector(options, weights):
            return whole
    return recipe_from_backbone(options)


def _as_asked(options: FitOptions) -> Recipe:
    return Recipe(
        options.detector or 'retinanet',
        size=options.sides,
        epochs=options.epochs,
        light=options.light,
        pictures=options.pictures,
        batch_size=options.batch_size,
        seed=options.seed or 0,
        backbone=options.backbone,
    )


def trained_on_by(recipe: Recipe) -> TrainingImages:
    """The images that the starting weights were trained on, as far as they record it."""
    if not recipe.weights or recipe.backbone:
        return NO_IMAGES
    return TrainingImages.from_metadata(read_weights(recipe.weights).record)


def recipe_from_backbone(options: FitOptions) -> Recipe:
    """With a new neck and head."""
    recipe, variant = _as_asked(options), options.variant
    pretrained, from_scratch = options.pretrained, options.from_scratch
    if recipe.backbone:
        if variant or pretrained or not recipe.backbone.startswith(TIMM):
            raise InputError(
                '--backbone takes timm/NAME, such as timm/resnet18.a1_in1k, and goes with neither '
                '--variant nor --pretrained.'
            )
        channels = timm_channels(recipe.backbone.removeprefix(TIMM))
        return replace(recipe, channels=channels, weights=None if from_scratch else recipe.backbone)
    if not pretrained:
        chosen = variant_named(variant or 'tiny')
        return replace(
            recipe, variant=chosen, weights=None if from_scratch else pretrained_for(chosen)
        )
    weights = read_weights(locate(pretrained))
    return replace(recipe, variant=variant_of(weights, variant), weights=weights.name)


def _from_whole_detector(options: FitOptions, weights: Weights) -> Recipe | None:
    """Go on from the neck and the head too. None if they are not those that were asked for."""
    if 'cfg' not in weights.meta or not any('_head.' in key for key in weights.state):
        return None
    stored = stored_config(weights.meta, weights.name)
    if task_of(stored) is not Task.DETECTION:
        return None
    recipe, cfg = _as_asked(options), safe_config(stored, weights.name)
    model = cfg.model.to_dict()
    has_masks = any(word in repr(model) for word in ("'mask_head'", "'panoptic_head'"))
    names = {kind: name for name, kind in DETECTORS.items()}
    own = names.get(model['type'], 'mask_rcnn' if has_masks else 'retinanet')
    is_other_width = own != 'gfl' and recipe.light not in (None, has_narrow_head(model))
    if options.detector not in (None, names.get(model['type'])) or is_other_width:
        inform(f'You ask for another head than that of {weights.name}, so its backbone is taken.')
        return None
    if options.variant:
        variant_of(weights, options.variant)  # which must agree
    held = identify(weights.state)
    recipe = replace(
        recipe,
        detector=own,
        variant=next((each for each in BY_NAME.values() if each.name == held), recipe.variant),
        weights=weights.name,
        whole_model=model,
        light=recipe.light if own == 'gfl' else has_narrow_head(model),
        pictures=ImageOptions.of(inference_dataset(cfg)).updated(options.pictures),
    )
    if recipe.is_own_model and not recipe.size:  # it has learnt the objects at its own size
        return replace(recipe, size=longer_first(scale_of(cfg)))
    return recipe


def warn_of_no_weights(recipe: Recipe, from_scratch: bool) -> None:
    if not (recipe.weights or from_scratch):
        warn(
            f'{no_weights(recipe.variant)} So training starts from random weights. '
            'Distil first for a better model, or give --pretrained.'
        )
