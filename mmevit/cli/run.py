"""The command `run`."""

import os
import runpy
import sys
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path

from ..config.names import config_names, config_path
from ..utils.errors import InputError, check_choice, first_few
from ..utils.parameters import Remainder

PACKAGES = ('mmdet', 'mmpretrain', 'mmseg')


def run(script: str, arguments: Remainder = ()) -> None:
    """Run a script of mmdet, mmpretrain or mmseg, or your own, with mmevit imported first.

    Args:
        script: A file, one of mmdet's tools (get_flops), or another package's (mmseg::test).
        arguments: The script's own arguments.
    """
    from ..compat.flops import count_fused_attention

    path = Path(script) if os.path.isfile(script) else _find_tool(script)
    count_fused_attention()
    before = sys.argv, list(sys.path)
    sys.argv = [str(path), *map(_with_config_found, arguments)]
    sys.path.insert(0, str(path.resolve().parent))  # as Python does for a script
    try:
        runpy.run_path(str(path), run_name='__main__')
    finally:
        sys.argv, sys.path[:] = before


def _find_tool(script: str) -> Path:
    from ..compat.versions import require_mmseg

    package, _, name = script.rpartition('::')
    package = package or 'mmdet'
    check_choice("the script's package", package, PACKAGES)
    if package == 'mmseg':
        require_mmseg()
    tools = Path(import_module(package).__path__[0], '.mim', 'tools')
    paths = sorted(tools.rglob('*.py'))
    wanted = Path(name.removeprefix('tools/').removesuffix('.py') + '.py')
    found = [path for path in paths if path.parts[-len(wanted.parts) :] == wanted.parts]
    nearest = min((len(path.parts) for path in found), default=0)  # prefer it to one in a subfolder
    found = [path for path in found if len(path.parts) == nearest]
    if len(found) == 1:
        return found[0]
    if found:
        names = [path.relative_to(tools).as_posix() for path in found]
        raise InputError(f'{package} has several such scripts: {first_few(names)}. Name one.')
    close = get_close_matches(wanted.stem, [path.stem for path in paths], n=1)
    hint = f'Did you mean {close[0]}?' if close else f'Its scripts are in {tools}.'
    raise InputError(f'{script} is neither a file nor a script of {package}. {hint}')


def _with_config_found(argument: str) -> str:
    """Replace the name of one of mmevit's configs by its path, as the other commands do."""
    name = argument.removeprefix('mmevit::').removesuffix('.py')
    is_ours = any(name == Path(config).stem for config in config_names())
    return config_path(name) if is_ours and not os.path.exists(argument) else argument
