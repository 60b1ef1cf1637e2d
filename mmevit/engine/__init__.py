"""The runner that mmevit's configs name, and its parts."""

from . import optimizer, runner  # noqa: F401
