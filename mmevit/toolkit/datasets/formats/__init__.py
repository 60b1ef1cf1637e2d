"""One module for each label format. They parse and write files; `layouts` finds the files.

Each has `detect(file)` and, except for PNG masks, `write(writer)`. COCO has `read(file)`. The
others have a label file for each image: their `read(source, pairs)` returns a `LabelFile` for each
pair and the declared classes, and `stated_image(file)` the name that a file gives its image.
"""

from types import ModuleType

from ..files import suffix_of
from . import coco, labelme, png_masks, voc, yolo

FORMATS: dict[str, ModuleType] = dict(
    coco=coco, voc=voc, yolo=yolo, labelme=labelme, masks=png_masks
)
BY_SUFFIX = {'.json': ('labelme', 'coco'), '.txt': ('yolo',), '.xml': ('voc',)}


def format_of(file: str) -> str | None:
    """Return a label file's format, even if it is damaged. A mask is known only by its folder."""
    candidates = BY_SUFFIX.get(suffix_of(file), ())
    return next((name for name in candidates if FORMATS[name].detect(file)), None)
