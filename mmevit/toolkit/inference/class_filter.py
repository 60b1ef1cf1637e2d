"""Filter classes inside the head, so that the others do not use up nms_pre and max_per_img."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ...checkpoints.class_layers import FOR_EACH_ANCHOR

MASKED_LOGIT = -1e4  # a logit whose probability is 0


class FilteredSigmoid(nn.Module):
    """Wraps a dense head's classification layer, whose channels are anchors and then classes."""

    offset: Tensor

    def __init__(self, layer: Any, is_chosen: Tensor) -> None:
        super().__init__()
        self.layer = layer
        offset = torch.where(is_chosen, 0, MASKED_LOGIT).repeat(
            layer.out_channels // len(is_chosen)
        )
        self.register_buffer('offset', offset.view(-1, 1, 1).to(layer.weight), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.layer(x) + self.offset


class FilteredSoftmax(nn.Module):
    """The other classes join the background, so the chosen ones keep their probabilities."""

    offset: Tensor
    background: Tensor

    def __init__(self, layer: Any, is_chosen: Tensor) -> None:
        super().__init__()
        self.layer = layer
        offset = torch.where(is_chosen, 0, MASKED_LOGIT)
        background = torch.cat([torch.where(is_chosen, MASKED_LOGIT, 0), torch.zeros(1)])
        self.register_buffer('offset', offset.to(layer.weight), persistent=False)
        self.register_buffer('background', background.to(layer.weight), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        logits = self.layer(x)
        background = (logits + self.background).logsumexp(1, keepdim=True)
        return torch.cat([logits[:, :-1] + self.offset, background], dim=1)


def choose_classes(model: Any, labels: Sequence[int], count: int) -> bool:
    """Wrap the model's classification layers in place. Return False for an unknown head."""
    is_chosen = torch.isin(torch.arange(count), torch.tensor(labels, dtype=torch.long))
    dense = getattr(model, 'bbox_head', None)
    regional = getattr(getattr(model, 'roi_head', None), 'bbox_head', None)
    places: list[tuple[Any, str, type[nn.Module]]] = []
    if dense is not None and getattr(dense, 'cls_out_channels', None) == count:
        names = [name for name, _ in dense.named_children() if FOR_EACH_ANCHOR.search(f'.{name}.')]
        places = [(dense, name, FilteredSigmoid) for name in names]
    elif regional is not None and hasattr(regional, 'fc_cls') and not regional.custom_cls_channels:
        places = [(regional, 'fc_cls', FilteredSoftmax)]
    for head, name, kind in places:
        layer = getattr(head, name)
        setattr(head, name, kind(getattr(layer, 'layer', layer), is_chosen))
    return bool(places)
