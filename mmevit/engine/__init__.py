"""The runner that mmevit's configs name, and its parts."""

from . import loops, optimizer, preview_hook, progress_hook, runner, tempering_hook  # noqa: F401
