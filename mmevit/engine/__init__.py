"""The runner that mmevit's configs name, and its parts."""

from . import optimizer, preview_hook, runner  # noqa: F401
