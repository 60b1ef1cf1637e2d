"""Starts the `mmevit` command. It lies outside the package, whose import would wait for torch."""

from collections.abc import Sequence

is_running = False


def main(argv: Sequence[str] | None = None) -> int:
    global is_running
    is_running = True
    from mmevit import cli

    return cli.main(argv)
