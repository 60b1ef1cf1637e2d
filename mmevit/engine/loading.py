"""Load a checkpoint's weights into a runner's model: strictly, and by class name."""

from typing import Any

from torch import nn

from ..checkpoints.class_layers import with_classes_moved
from ..checkpoints.key_names import State, model_state
from ..checkpoints.weights import load_model
from ..coco.metainfo import classes_in, match_names
from ..utils.console import inform
from ..utils.errors import InputError, first_few
from .backbones import main_backbone
from .preflight import check_class_count, classes_of


def load_weights(runner: Any, stored: dict, name: str, dataset: Any, is_new_run: bool) -> dict:
    """Load the checkpoint `stored`, and return it as the hooks have left it.

    A new run may have other classes than the checkpoint. A resumed run or a test may not.
    `dataset` is None if it is not built yet.
    """
    model, meta = runner.bare_model, dict(stored.get('meta') or {})
    meta.pop('config', None)  # mmengine would execute it
    state = _for_student_and_teacher(model_state(stored, name), model)
    checkpoint = {**stored, 'state_dict': state, 'meta': meta}
    runner.call_hook('after_load_checkpoint', checkpoint=checkpoint)
    state = checkpoint['state_dict']
    trained, classes = classes_in(meta.get('dataset_meta')), classes_of(dataset)
    has_other_classes = bool(trained and classes and trained != classes)
    if is_new_run and has_other_classes:
        state = _matched_by_name(state, model, trained, classes)
    load_model(model, state, meta, name, is_new_run)
    if not is_new_run and dataset is not None:
        check_class_count(model, dataset, runner.cfg)
        if has_other_classes:
            _check_class_order(trained, classes, name)
    return checkpoint


def _for_student_and_teacher(state: State, model: nn.Module) -> State:
    """Give a plain detector's weights to each copy of the detector in a wrapper, as mmdet does."""
    backbone = main_backbone(model)
    if backbone.owner is model or not any(key.startswith('backbone.') for key in state):
        return state
    copies = [name for name, each in model.named_modules() if type(each) is type(backbone.owner)]
    return {f'{name}.{key}': tensor for name in copies for key, tensor in state.items()}


def _matched_by_name(
    state: State, model: nn.Module, trained: tuple[str, ...], classes: tuple[str, ...]
) -> State:
    matches = match_names(classes, trained)
    sources = [None if name is None else trained.index(name) for name in matches]
    new = [name for name, source in zip(classes, sources, strict=True) if source is None]
    inform(
        f'{len(classes) - len(new)} class(es) keep their weights, matched by name. '
        f'Randomly initialized: {first_few(new, 8) or "none"}.'
    )
    return with_classes_moved(state, model.state_dict(), sources, len(trained))


def _check_class_order(trained: tuple[str, ...], classes: tuple[str, ...], name: str) -> None:
    """A label is an index, so a class at another index would be scored as another class."""
    matches = match_names(trained, classes)
    if matches == list(classes):
        return
    difference = 'other names' if None in matches else 'them in other positions'
    raise InputError(
        f'{name} was trained on the classes {first_few(trained, 8)}, but the data has '
        f'{difference}: {first_few(classes, 8)}. Set metainfo.classes to the training classes in '
        'their order, or score with `mmevit test MODEL DATA`, which matches them by name.'
    )
