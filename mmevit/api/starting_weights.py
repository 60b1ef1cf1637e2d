"""What a new run starts from: the shipped weights, a backbone, or a whole detector."""

from dataclasses import replace
from typing import Any

from ..config.recipe import Recipe
from ..config.stored import stored_config
from ..config.writing import recipe_of_detector
from ..models.pretrained import locate, no_weights, shipped_for
from ..models.timm_backbone import timm_channels
from ..models.variants import BY_NAME, Variant, variant_named
from ..models.weights import Weights, identify, is_older_form, read_weights
from ..utils.console import warn
from ..utils.errors import InputError
from ..utils.files import FilePath

TIMM = 'timm/'


def check_one_start(pretrained: FilePath | None, from_scratch: bool) -> None:
    if pretrained and from_scratch:
        raise InputError('--pretrained and --from-scratch exclude each other. Drop one.')


def with_weights(
    recipe: Recipe, variant: str | None, pretrained: FilePath | None, from_scratch: bool
) -> Recipe:
    """The recipe with its backbone, and the weights that this starts from."""
    check_one_start(pretrained, from_scratch)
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
            recipe, variant=chosen, weights=None if from_scratch else shipped_for(chosen)
        )
    weights = read_weights(locate(pretrained))
    chosen, is_older = variant_of(weights, variant), is_older_form(weights.state)
    return replace(recipe, variant=chosen, weights=weights.name, slows_deep_fovea=is_older)


def with_whole_detector(recipe: Recipe, detector: str | None) -> Recipe:
    """Go on from the neck and the head too, if the weights have such as the recipe can build."""
    state, meta, name = read_weights(str(recipe.weights))
    if not any(key.startswith(('bbox_head.', 'roi_head.')) for key in state):
        return recipe
    found: Any = 'cfg' in meta and recipe_of_detector(stored_config(meta, name))
    if (
        not found
        or detector not in (None, found.detector)
        or recipe.light not in (None, found.light)
    ):
        warn(f'The head of {name} is not the one to be trained, so only its backbone is taken.')
        return recipe
    taken = {key: getattr(found, key) for key in ('detector', 'light', 'continued')}
    left_open = {
        key: getattr(recipe, key) or getattr(found, key) for key in ('size', 'exif', 'bit_depth')
    }
    return replace(recipe, **taken, **left_open)


def warn_of_no_weights(recipe: Recipe, from_scratch: bool) -> None:
    if not (recipe.weights or from_scratch):
        warn(
            f'{no_weights(recipe.variant)} So training starts from random weights. '
            'Distil first for a better model, or give --pretrained.'
        )


def variant_of(weights: Weights, asked: str | None) -> Variant:
    held, name = identify(weights.state), weights.name
    found = next((variant for variant in BY_NAME.values() if held == variant.name), None)
    if not found:
        raise InputError(f'{name} holds {held}, which is no variant. Write its config yourself.')
    if asked and variant_named(asked) != found:
        raise InputError(f'{name} holds {held}, not the variant {asked}. Drop --variant.')
    return found
