"""Carry the weights of each class over to a head that lists other classes."""

import re
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

# The layers of the stock heads whose length depends on the number of classes.
CLASS_LAYERS = re.compile(
    r'^head\.fc\.|\.(retina_cls|fc_cls|fc_reg|conv_logits|conv_cls|atss_cls|gfl_cls|cls_branches'
    r'|label_embedding|conv_seg)\.'
)
FOR_EACH_ANCHOR = re.compile(r'\.(retina_cls|conv_cls|atss_cls|gfl_cls)\.')


def with_classes_moved(
    state: Mapping[str, Tensor],
    initial: Mapping[str, Tensor],
    sources: Sequence[int | None],
    count: int,
) -> dict[str, Tensor]:
    """Return `state`, which has `count` classes, with its class layers in a new class order.

    `sources` holds the old index of each new class, or None for a class that keeps its values
    in `initial`, the new model's state.
    """
    moved = dict(state)
    for key, old in state.items():
        is_by_class = CLASS_LAYERS.search(key) and not key.startswith('rpn_head.')
        if not is_by_class or key not in initial or old.shape[1:] != initial[key].shape[1:]:
            continue
        if nesting := _nesting(key, len(old), len(initial[key]), count, len(sources)):
            anchors, has_background, values = nesting
            new = initial[key].clone().unflatten(0, (anchors, -1, values))
            old = old.to(new).unflatten(0, (anchors, -1, values))
            rows = [*sources, count] if has_background else sources
            for label, source in enumerate(rows):
                if source is not None:
                    new[:, label] = old[:, source]
            moved[key] = torch.flatten(new, 0, 2)
    return moved


def _nesting(key: str, old: int, new: int, before: int, after: int) -> tuple[int, int, int] | None:
    """Return the anchors, background classes and values per class that make up a layer's rows.

    Return None if the layer is class-agnostic.
    """
    values = 4 if '.fc_reg.' in key else 1
    for has_background in (0, 1):
        anchors = old // (before + has_background) if FOR_EACH_ANCHOR.search(key) else 1
        if (old, new) == tuple(anchors * (n + has_background) * values for n in (before, after)):
            return anchors, has_background, values
    return None
