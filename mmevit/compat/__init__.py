"""Patches to dependencies, each with its cause."""

from collections.abc import Callable

from .versions import check_stack


def install(config_path: Callable[[str], str]) -> None:
    """Check the installed packages, then apply the fixes that they need."""
    check_stack()

    from . import classifiers, config_paths, ops, safe_globals, worker_ops

    ops.install()
    worker_ops.install(ops.provider())
    safe_globals.install()
    classifiers.install()
    config_paths.install(config_path)
