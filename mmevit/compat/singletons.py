"""Give each run its own logger, scope, message hub and visualizer.

mmengine 0.10 keeps these by name for the life of the process. A second run would get the first
one's visualizer, with its classes and folder, and within the same second its log too.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from mmengine.logging import MMLogger
from mmengine.registry import DefaultScope
from mmengine.utils import ManagerMixin
from mmengine.visualization import Visualizer

turn = threading.RLock()  # they are global, so threads take turns


@contextmanager
def separate_singletons() -> Iterator[None]:
    """Hide the caller's instances inside the block, and close those that it creates."""
    with turn:
        before = {kind: dict(kind._instance_dict) for kind in _kinds(ManagerMixin)}
        for kind in before:
            kind._instance_dict.clear()
        try:
            yield
        finally:
            loggers = list(MMLogger._instance_dict.values())
            visualizers = list(Visualizer._instance_dict.values())
            for kind in _kinds(ManagerMixin):
                kind._instance_dict.clear()
                kind._instance_dict.update(before.get(kind, {}))
            for visualizer in visualizers:
                visualizer.close()
            for handler in (handler for logger in loggers for handler in logger.handlers):
                with suppress(OSError):  # a full disk, which has been reported
                    handler.close()


@contextmanager
def in_scope(name: str) -> Iterator[None]:
    """Set the default scope. mmengine's own context would leave the caller a copy of theirs."""
    before = set(DefaultScope._instance_dict)
    DefaultScope.get_instance(f'mmevit-{len(before)}', scope_name=name)  # the newest is current
    try:
        yield
    finally:
        for key in DefaultScope._instance_dict.keys() - before:
            del DefaultScope._instance_dict[key]


def _kinds(base: Any) -> list[Any]:
    return [kind for child in base.__subclasses__() for kind in (child, *_kinds(child))]
