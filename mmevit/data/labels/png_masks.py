"""Instance masks as PNG files, in which each value or colour but the background is one object."""

import io
import re
from collections import Counter
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from ..decoding import open_image
from ..files import read_bytes, read_rows
from ..limits import IMAGE_SIZE
from .label_file import LabelFile
from .masks import rles_by_value
from .notes import Caution, Note, Repair
from .values import BadRecord
from .voc import parse_voc

VOID_INDEX, VOID_COLOUR = 255, 0xE0E0C0  # VOC's outlines
CLEAR = -1
WHITE = {'1': 1, 'L': 255, 'LA': 255, 'RGB': 0xFFFFFF, 'RGBA': 0xFFFFFF}
CHANNELS = np.array([65536, 256, 1], np.int32)
LABELMAP_ROW = re.compile(r'(.+?):\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)\s*(:[^:]*){0,2}')
MOST_OBJECTS = 10_000
UNNAMED = 'object'


class ClassSources(NamedTuple):
    """The files that may name the classes of a mask's objects."""

    class_mask: str = ''
    labelmap: str = ''
    xml: str = ''


class Mask(NamedTuple):
    pixels: np.ndarray
    values: list[int]  # of the objects
    is_white: bool  # on black, and nothing else
    notes: Counter[Note]


def read_png_mask(file: str, sources: ClassSources, is_binary: bool | None) -> LabelFile:
    """`is_binary` says whether the set marks all objects alike. With None it is known not to."""
    pixels, values, is_white, notes = _decode(file)
    labels = LabelFile(pixels.shape[::-1], notes=notes)
    if is_binary is not None and values:
        count, pieces = cv2.connectedComponents(np.isin(pixels, values).astype(np.uint8))
        if is_binary or is_white:
            pixels, values = pieces, list(range(1, count))
            notes[Repair.BINARY_MASK] += 1
        else:
            spread = Counter(value for value, piece, _ in _overlaps(pixels, pieces) if piece)
            notes[Caution.IN_PIECES] += sum(n > 1 for n in spread.values())
    if len(values) > MOST_OBJECTS:
        raise BadRecord(f'has {len(values)} objects. Give each one colour, with no blending')
    rles = rles_by_value(pixels)
    for value, name in zip(values, _class_names(pixels, values, sources), strict=True):
        labels.add(name, segmentation=rles[value])
    return labels


def has_one_value(file: str) -> bool:
    return len(_decode(file).values) <= 1


def read_labelmap(file: str) -> list[tuple[str, int]]:
    """CVAT's classes, with their colours. A class may start with #, as a comment does."""
    classes = []
    for row in read_rows(file, comments=False):
        if found := LABELMAP_ROW.fullmatch(row):
            red, green, blue = map(int, found.group(2, 3, 4))
            classes.append((found[1], red * 65536 + green * 256 + blue))
        elif not row.startswith('#'):
            raise BadRecord(f'needs {file}, whose row {row!r} is not NAME:R,G,B')
    return classes


def _open(file: str) -> Image.Image:
    image = open_image(io.BytesIO(read_bytes(file)), file)
    IMAGE_SIZE.check(file, image.width * image.height / 1e6)
    try:
        image.load()
    except (OSError, SyntaxError) as error:
        raise BadRecord(f'is damaged ({error}). Export it again') from None
    return image


def _pixels(image: Image.Image) -> np.ndarray:
    """One number for each pixel: its colour, its grey or its place in the palette."""
    if image.mode in ('RGB', 'RGBA'):
        pixels = np.asarray(image)[..., :3] @ CHANNELS
    else:
        pixels = np.asarray(image.getchannel(0) if image.mode == 'LA' else image).astype(np.int32)
    if image.has_transparency_data:
        pixels[np.asarray(image.convert('RGBA').getchannel('A')) == 0] = CLEAR
    return pixels


def _decode(file: str) -> Mask:
    image, notes = _open(file), Counter[Note]()
    pixels = _pixels(image)
    present = np.unique(pixels).tolist()
    edge = Counter(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]).tolist())
    palette = (np.reshape(image.getpalette() or [], (-1, 3)) @ CHANNELS).tolist()
    colours = dict(enumerate(palette))

    usual = [value for value in present if colours.get(value, value) in (CLEAR, 0)]
    ((commonest, length),) = edge.most_common(1)
    if not usual and len(present) > 1 and length > edge.total() / 2:
        usual.append(commonest)
        notes[Repair.BACKGROUND] += commonest != 0
    if palette and 0 in present:
        usual.append(0)
    background = max(usual, key=edge.__getitem__, default=None)
    values = [value for value in present if value not in (background, CLEAR)]
    is_white = [colours.get(value, value) for value in values] == [WHITE.get(image.mode, 0xFFFFFF)]
    if not is_white:
        void = VOID_INDEX if palette else VOID_COLOUR
        values = [value for value in values if value != void]
    notes[Caution.ALONG_EDGE] += len(present) > 1 and commonest in values and len(edge) == 1
    return Mask(pixels, values, is_white, notes)


def _overlaps(first: np.ndarray, second: np.ndarray) -> list[tuple[int, int, int]]:
    """Each pair of values that meet, and on how many pixels."""
    pairs, counts = np.unique((first.astype(np.int64) << 32) + (second + 1), return_counts=True)
    columns = (pairs >> 32, (pairs & 0xFFFFFFFF) - 1, counts)
    return list(zip(*(column.tolist() for column in columns), strict=True))


def _class_names(pixels: np.ndarray, values: list[int], sources: ClassSources) -> list[str]:
    if sources.class_mask and sources.labelmap:
        return _names_by_class_mask(pixels, values, sources)
    if sources.xml:  # VOC numbers the masks in the order of its XML file's objects
        objects = parse_voc(sources.xml).objects
        if not all(1 <= value <= len(objects) for value in values):
            raise BadRecord(
                f'has objects that {sources.xml} does not list. Add class masks and labelmap.txt'
            )
        return [objects[value - 1].name for value in values]
    if sources.class_mask:
        raise BadRecord('has a class mask, but nothing names its colours. Add labelmap.txt')
    return [UNNAMED] * len(values)


def _names_by_class_mask(pixels: np.ndarray, values: list[int], sources: ClassSources) -> list[str]:
    image = _open(sources.class_mask)
    if image.size != pixels.shape[::-1]:
        raise BadRecord(f'has another size than {sources.class_mask}. Export both again')
    has_colours = image.mode in ('P', 'RGB', 'RGBA')
    classes = _pixels(image.convert('RGB') if has_colours else image)
    labelmap = enumerate(read_labelmap(sources.labelmap))
    names = {colour if has_colours else row: name for row, (name, colour) in labelmap}
    by_area = sorted(_overlaps(pixels, classes), key=lambda overlap: overlap[2])
    commonest = {value: kind for value, kind, _ in by_area}
    if any(commonest[value] not in names for value in values):
        raise BadRecord(f'has an object whose class {sources.labelmap} does not list. Add it')
    return [names[commonest[value]] for value in values]
