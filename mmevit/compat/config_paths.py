"""Resolve `mmevit::` bases, and find `mmdet::`, `mmpretrain::` and `mmseg::` ones directly.

mmengine 0.10 knows `package::path` only for a fixed list of packages, and stamps the package's
scope on the base, which would hide mmdet's hooks and metrics from ours. For each such base it also
reloads `pkg_resources`, which warns, and parses the package's model index, which takes seconds.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

from mmengine.config import Config

from .versions import require_mmseg

_stock_resolve = Config._get_cfg_path


def _resolve(config_path: Callable[[str], str], base: str, child: str) -> tuple[str, str | None]:
    package, separator, name = base.partition('::')
    if separator and package == 'mmevit':
        return config_path(name), None
    if separator and package == 'mmseg':
        require_mmseg()
    if separator and package in ('mmdet', 'mmpretrain', 'mmseg'):
        path = Path(import_module(package).__path__[0], '.mim', 'configs', name)
        if path.is_file():
            return str(path), package
    return _stock_resolve(base, child)


def install(config_path: Callable[[str], str]) -> None:
    Config._get_cfg_path = staticmethod(partial(_resolve, config_path))
