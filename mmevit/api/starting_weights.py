"""What a new run starts from: the shipped weights, a backbone, or a whole detector."""

from dataclasses import replace

from ..config.building import inference_dataset
from ..config.detection import scale_of
from ..config.model_entries import has_narrow_head
from ..config.recipe import DETECTORS, Recipe
from ..config.stored import safe_config, stored_config
from ..data.fingerprints import Fingerprint, from_text
from ..models.pretrained import PREFIX, READY_DETECTOR, locate, no_weights, shipped_for
from ..models.timm_backbone import timm_channels
from ..models.variants import BY_NAME, Variant, variant_named
from ..models.weights import Weights, identify, is_older_form, read_weights
from ..tasks import DETECTION, task_of
from ..utils.console import inform, warn
from ..utils.errors import InputError
from ..utils.files import FilePath

TIMM = 'timm/'


def check_one_start(pretrained: FilePath | None, from_scratch: bool) -> None:
    if pretrained and from_scratch:
        raise InputError('--pretrained and --from-scratch exclude each other. Drop one.')


def starting_recipe(
    recipe: Recipe,
    detector: str | None,
    variant: str | None,
    pretrained: FilePath | None,
    from_scratch: bool,
    distils: bool = False,
) -> Recipe:
    """By default the ready detector. Where only a backbone is taken, by default a RetinaNet."""
    check_one_start(pretrained, from_scratch)
    takes_a_head = not (recipe.backbone or from_scratch or distils)
    is_default = detector in (None, 'gfl') and variant_named(variant or 'tiny').name == 'EViT-Tiny'
    if takes_a_head and (pretrained or is_default):
        weights = read_weights(locate(pretrained or PREFIX + READY_DETECTOR))
        if whole := with_whole_detector(recipe, weights, detector, variant):
            return whole
    return with_weights(recipe, variant, pretrained, from_scratch)


def learnt_by(recipe: Recipe) -> list[Fingerprint]:
    """The pictures that the starting weights were trained on, as far as they record it."""
    if not recipe.weights or recipe.backbone:
        return []
    return from_text(read_weights(recipe.weights).record.get('trained_on'))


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


def with_whole_detector(
    recipe: Recipe, weights: Weights, detector: str | None, variant: str | None
) -> Recipe | None:
    """Go on from the neck and the head too. None if they are not those that were asked for."""
    if 'cfg' not in weights.meta or not any('_head.' in key for key in weights.state):
        return None
    stored = stored_config(weights.meta, weights.name)
    if task_of(stored) is not DETECTION:
        return None
    cfg = safe_config(stored, weights.name)
    model = cfg.model.to_dict()
    has_masks = any(word in repr(model) for word in ("'mask_head'", "'panoptic_head'"))
    names = {kind: name for name, kind in DETECTORS.items()}
    own = names.get(model['type'], 'mask_rcnn' if has_masks else 'retinanet')
    is_other_width = own != 'gfl' and recipe.light not in (None, has_narrow_head(model))
    if detector not in (None, names.get(model['type'])) or is_other_width:
        inform(f'You ask for another head than that of {weights.name}, so its backbone is taken.')
        return None
    if variant:
        variant_of(weights, variant)  # which must agree
    held = identify(weights.state)
    reading = inference_dataset(cfg)
    # The ready detector suits any size. A user's own model has learnt the objects at its own.
    is_ready = weights.name == PREFIX + READY_DETECTOR
    return replace(
        recipe,
        detector=own,
        variant=next((each for each in BY_NAME.values() if each.name == held), recipe.variant),
        weights=weights.name,
        continued=model,
        slows_deep_fovea=is_older_form(weights.state),
        light=recipe.light if own == 'gfl' else has_narrow_head(model),
        size=recipe.size or (None if is_ready else _sorted(scale_of(cfg))),
        exif=recipe.exif or reading.get('exif'),
        bit_depth=recipe.bit_depth or reading.get('bit_depth'),
    )


def _sorted(size: tuple[int, int] | None) -> tuple[int, int] | None:
    return size and (max(size), min(size))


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
