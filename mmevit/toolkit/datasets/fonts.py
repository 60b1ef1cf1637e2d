"""Find a font that has a caption's characters."""

from contextlib import suppress
from functools import cache, lru_cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from PIL import ImageFont

from ...utils.console import warn


def font_for(text: str, size: int) -> ImageFont.FreeTypeFont:
    special = frozenset(c for c in text if not c.isascii() and c.isprintable())
    return _font(_file_with(special), size)


@lru_cache(32)
def _font(file: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, size)


@cache
def _file_with(characters: frozenset[str]) -> str:
    default = str(font_manager.findfont('DejaVu Sans'))  # ships with matplotlib
    if _has(default, characters):
        return default
    for file in sorted(font_manager.findSystemFonts()):
        if _has(file, characters | {'0'}):
            return file
    warn(
        f'No installed font has {"".join(sorted(characters))}, so captions show empty boxes. '
        'Install one that does, such as Noto Sans CJK.'
    )
    return default


def _has(file: str, characters: frozenset[str]) -> bool:
    with suppress(OSError, RuntimeError):  # not every font file can be read
        font = FT2Font(file)
        return font.scalable and all(font.get_char_index(ord(c)) for c in characters)
    return False
