"""Supply `mmcv._ext` in a worker that is spawned, and so inherits no module from its parent.

Such a worker unpickles a dataset, which imports mmdet before anything has imported mmevit.
The parent therefore has it run this file first. Nothing is imported until mmcv asks.
"""

import multiprocessing
import runpy
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

IN_WORKER = '__mmevit_worker__'


class _OpsFinder(MetaPathFinder, Loader):
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name == 'mmcv._ext' else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        # By their paths: importing mmevit here would import the mmdet that is waiting for us.
        runpy.run_path(str(self.folder / 'classifiers.py'))['install']()  # mmdet imports those too
        return runpy.run_path(str(self.folder / 'ops.py'))['TorchvisionOps']()

    def exec_module(self, module: ModuleType) -> None:
        module.__spec__ = ModuleSpec(module.__name__, loader=None)


class _RunInWorker:
    def __reduce__(self) -> tuple:
        return runpy.run_path, (__file__, None, IN_WORKER)


def install(provider: str) -> None:
    if provider != 'mmcv':  # a new process copies this table, and unpickles it before its task
        vars(multiprocessing.current_process())['_config']['mmevit'] = _RunInWorker()


if __name__ == IN_WORKER:
    sys.meta_path.append(_OpsFinder(Path(__file__).parent))
