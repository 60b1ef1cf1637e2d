"""Find the configs that come with mmevit."""

import os
from difflib import get_close_matches
from pathlib import Path

from ..utils.errors import InputError

_PACKAGE = Path(__file__).parents[1]
# In a checkout they lie beside the package, and in an install inside it.
_IN_CHECKOUT = (_PACKAGE.parent / 'configs' / '_base_' / 'schedule_1x.py').exists()
CONFIGS = (_PACKAGE.parent if _IN_CHECKOUT else _PACKAGE / '.mim') / 'configs'


def config_names() -> list[str]:
    """Return the configs' paths below configs/, the top level first."""
    paths = [*sorted(CONFIGS.glob('*.py')), *sorted(CONFIGS.glob('[!_]*/*.py'))]
    return [path.relative_to(CONFIGS).as_posix() for path in paths]


def config_path(name: str) -> str:
    """Return the path of the config with this name. Its folder and `.py` may be left out."""
    file = name.removeprefix('configs/').removesuffix('.py') + '.py'
    by_name = {Path(path).name: path for path in config_names()}
    if (path := CONFIGS / by_name.get(file, file)).is_file():
        return str(path)
    close = get_close_matches(Path(file).name, by_name, n=1)
    hint = f'Did you mean {by_name[close[0]]}? ' if close else ''
    raise InputError(f'mmevit has no config named {name}. {hint}`mmevit configs` lists them.')


def find_config(source: str) -> str:
    """Return the file at this path, or else mmevit's config of this name."""
    try:
        return source if os.path.isfile(source) else config_path(source.removeprefix('mmevit::'))
    except InputError as error:
        raise InputError(f'The file {source} does not exist, and {error}') from None
