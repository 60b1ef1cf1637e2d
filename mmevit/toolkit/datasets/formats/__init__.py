"""One module for each label format.

Each has `detect(file)`, `read(search, layout, name, images)` and, but for PNG masks,
`write(writer)`. Those with a label file for each image also have `pair(search, files, folder)`.
"""

from types import ModuleType

from ..files import suffix_of
from . import coco, labelme, png_masks, voc, yolo

FORMATS: dict[str, ModuleType] = dict(
    coco=coco, voc=voc, yolo=yolo, labelme=labelme, masks=png_masks
)
BY_SUFFIX = {'.json': ('labelme', 'coco'), '.txt': ('yolo',), '.xml': ('voc',)}


def format_of(file: str) -> str | None:
    """Also of a damaged file, so that reading can refuse it. A mask is known only by its folder."""
    candidates = BY_SUFFIX.get(suffix_of(file), ())
    return next((name for name in candidates if FORMATS[name].detect(file)), None)
