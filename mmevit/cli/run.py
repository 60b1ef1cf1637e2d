"""Run a script of mmdet, mmpretrain or mmseg, or your own, with mmevit imported first."""

from argparse import REMAINDER, ArgumentParser

from ..api.scripts import run_script


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        'script', help="a file, one of mmdet's tools (get_flops), or another's (mmseg::test)"
    )
    parser.add_argument('arguments', nargs=REMAINDER, help="the script's own")


def run(script: str, arguments: list[str]) -> None:
    run_script(script, arguments)
