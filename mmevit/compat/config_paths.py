"""Find `mmdet::` and `mmpretrain::` bases directly.

For each such base, mmengine 0.10 reloads `pkg_resources`, which warns and which setuptools 81
removes, and parses the package's whole model index, which takes seconds.
"""

from importlib import import_module
from pathlib import Path

from mmengine.config import Config

PACKAGES = ('mmdet', 'mmpretrain')

_stock_resolve = Config._get_cfg_path


def _resolve(base: str, child: str) -> tuple[str, str | None]:
    package, _, name = base.partition('::')
    if package in PACKAGES:
        path = Path(import_module(package).__path__[0], '.mim', 'configs', name)
        if path.is_file():
            return str(path), package
    return _stock_resolve(base, child)


def install() -> None:
    Config._get_cfg_path = staticmethod(_resolve)
