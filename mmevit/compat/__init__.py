"""The only code that touches a dependency's internals."""

from .versions import check_stack


def install() -> None:
    """Check the installed packages, then apply the fixes that they need."""
    check_stack()

    from . import checkpoints, config_paths, ops

    ops.install()
    checkpoints.install()
    config_paths.install()
