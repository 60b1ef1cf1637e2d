"""Private members of mmengine 0.10 and mmdet 3.3 that our subclasses need, under public names."""

import copy
from typing import Any


def editable_metainfo(dataset: Any) -> dict[str, Any]:
    """`dataset.metainfo` is a copy."""
    return dataset._metainfo


def valid_masks(load_annotations: Any, results: dict[str, Any]) -> list[Any]:
    """A sample's polygons and RLEs, with a placeholder for each invalid one."""
    return load_annotations._process_masks(results)


class OwnMaskLoading:
    """Put before mmdet's LoadAnnotations among the bases, it leaves masks to `load_masks`."""

    def load_masks(self, results: dict[str, Any]) -> None:
        raise NotImplementedError

    def _load_masks(self, results: dict[str, Any]) -> None:
        self.load_masks(results)


def set_progress(loop: Any, epoch: int, iteration: int) -> None:
    loop._epoch, loop._iter = epoch, iteration


def set_max_iters(loop: Any, max_iters: int) -> None:
    loop._max_iters = max_iters


def current_val_interval(loop: Any) -> int:
    """It follows `dynamic_intervals`."""
    loop._decide_current_val_interval()
    return loop.val_interval


def hub_models(hub: Any) -> dict[str, Any]:
    """mmpretrain's table of names. Its public way to fill it parses a file at every import."""
    return hub._models_dict


def unbuilt_train_parts(runner: Any) -> tuple[Any, Any]:
    """The loader and the loop that a runner will build, as copies that are its own to change."""
    for name in ('_train_dataloader', '_train_loop'):
        if isinstance(part := getattr(runner, name), dict):
            setattr(runner, name, copy.copy(part))
    return runner._train_dataloader, runner._train_loop


def accumulative_counts(wrapper: Any) -> int:
    return wrapper._accumulative_counts
