"""Count a config's parameters and FLOPs."""

from collections.abc import Mapping
from typing import Any

from ..analysis.complexity import Cost, model_costs
from ..config.building import build_model
from ..config.loading import explaining_mistakes, load_config
from ..tasks import task_of
from ..utils.parameters import Shape


def complexity(
    config: str,
    *,
    shape: Shape | None = None,
    cfg_options: Mapping[str, Any] | None = None,
) -> tuple[tuple[int, int], dict[str, Cost]]:
    """Count a model's parameters and FLOPs, with attention included.

    Args:
        config: A config file, or a name from `mmevit configs`.
        shape: The input's size. By default 800 1344 for a detector, 224 224 for a classifier.
        cfg_options: Config entries to override.

    Returns:
        The height and width that were counted, and the cost of the backbone and of the whole.
    """
    cfg = load_config(config, cfg_options)
    height, width = shape or task_of(cfg).input_shape
    with explaining_mistakes(cfg):
        model = build_model(cfg)
    return (height, width), model_costs(model, height, width)
