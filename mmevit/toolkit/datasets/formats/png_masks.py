"""Instance masks as PNG files, in which each value or color but the background is one object."""

import io
import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask

from ....coco.decoding import open_image
from ....coco.files import read_bytes
from ....coco.limits import IMAGE_SIZE
from ....coco.masks import as_text
from ....coco.notes import Note, Repair
from ....coco.paths import parts_of
from ....coco.values import BadRecord
from ....utils.errors import InputError
from ..files import stem_of, suffix_of, with_suffix, without_suffix
from ..notes import Caution
from ..source import Pair, Source, is_voc_mask
from .label_file import LabelFile, read_each
from .voc import parse_voc, read_labelmap

VOID_INDEX, VOID_COLOR = 255, 0xE0E0C0  # VOC's outlines
CLEAR = -1
WHITE = {'1': 1, 'L': 255, 'LA': 255, 'RGB': 0xFFFFFF, 'RGBA': 0xFFFFFF}
CHANNELS = np.array([65536, 256, 1], np.int32)
MAX_OBJECTS = 10_000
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


def detect(file: str) -> bool:
    """Whether it lies in VOC's folder of instance masks. Elsewhere a PNG may be an image."""
    return suffix_of(file) == '.png' and 'segmentationobject' in parts_of(file.lower())[:-1]


def stated_image(mask: str) -> str:
    return re.sub(r'[-_]mask$', '', stem_of(mask))


def read(source: Source, pairs: Sequence[Pair]) -> tuple[list[LabelFile], list[str]]:
    @cache
    def all_are_binary() -> bool:
        try:
            return all(len(_decode(file).values) <= 1 for file in source.label_files)
        except (BadRecord, InputError):  # `read_file` names the file
            return False

    def read_file(pair: Pair) -> LabelFile:
        sources = _class_sources(source, pair.label_file)
        has_instances = is_voc_mask(pair.label_file) or bool(sources.xml)
        labels = _read_mask(pair.label_file, sources, None if has_instances else all_are_binary())
        labels.other_files = [sources.class_mask, sources.xml]
        return labels

    return read_each(source.name, pairs, read_file), []


def _class_sources(source: Source, mask: str) -> ClassSources:
    """Find them where VOC keeps them: under the same name, in the folders beside the masks."""
    parts = without_suffix(mask).split(os.sep)
    folded = [part.lower() for part in parts]
    at = folded.index('segmentationobject') if 'segmentationobject' in folded else -2
    root, name = os.sep.join(parts[:at]), os.sep.join(parts[at + 1 :])
    places = (f'SegmentationClass/{name}.png', 'labelmap.txt', f'Annotations/{name}.xml')
    found = [source.index.locate(os.path.normpath(f'{root}/{place}')) for place in places]
    return ClassSources(*(path or '' for path in found))


def _read_mask(file: str, sources: ClassSources, is_binary: bool | None) -> LabelFile:
    """`is_binary` is whether no mask has a second value, and None for VOC's instance masks."""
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
    if len(values) > MAX_OBJECTS:
        raise BadRecord(f'has {len(values)} objects. Give each one color, with no blending')
    rles = _rles_by_value(pixels)
    for value, name in zip(values, _class_names(pixels, values, sources), strict=True):
        labels.add(name, segmentation=rles[value])
    return labels


def _open(file: str) -> Image.Image:
    image = open_image(io.BytesIO(read_bytes(file)), file)
    IMAGE_SIZE.check(file, image.width * image.height / 1e6)
    try:
        image.load()
    except (OSError, SyntaxError) as error:
        raise BadRecord(f'is damaged ({error}). Export it again') from None
    return image


def _pixels(image: Image.Image) -> np.ndarray:
    """Return one number for each pixel: its color, its gray level or its palette index."""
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
    colors = dict(enumerate(palette))

    usual = [value for value in present if colors.get(value, value) in (CLEAR, 0)]
    ((commonest, length),) = edge.most_common(1)
    if not usual and len(present) > 1 and length > edge.total() / 2:
        usual.append(commonest)
        notes[Repair.BACKGROUND] += commonest != 0
    if palette and 0 in present:
        usual.append(0)
    background = max(usual, key=edge.__getitem__, default=None)
    values = [value for value in present if value not in (background, CLEAR)]
    is_white = [colors.get(value, value) for value in values] == [WHITE.get(image.mode, 0xFFFFFF)]
    if not is_white:
        void = VOID_INDEX if palette else VOID_COLOR
        values = [value for value in values if value != void]
    notes[Caution.ALONG_EDGE] += len(present) > 1 and commonest in values and len(edge) == 1
    return Mask(pixels, values, is_white, notes)


def _overlaps(first: np.ndarray, second: np.ndarray) -> list[tuple[int, int, int]]:
    """Return each pair of values that meet, and on how many pixels they do."""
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
        raise BadRecord('has a class mask, but nothing names its colors. Add labelmap.txt')
    return [UNNAMED] * len(values)


def _names_by_class_mask(pixels: np.ndarray, values: list[int], sources: ClassSources) -> list[str]:
    image = _open(sources.class_mask)
    if image.size != pixels.shape[::-1]:
        raise BadRecord(f'has another size than {sources.class_mask}. Export both again')
    has_colors = image.mode in ('P', 'RGB', 'RGBA')
    classes = _pixels(image.convert('RGB') if has_colors else image)
    labelmap = enumerate(read_labelmap(sources.labelmap))
    names = {color if has_colors else row: name for row, (name, color) in labelmap}
    by_area = sorted(_overlaps(pixels, classes), key=lambda overlap: overlap[2])
    commonest = {value: kind for value, kind, _ in by_area}
    if any(commonest[value] not in names for value in values):
        raise BadRecord(f'has an object whose class {sources.labelmap} does not list. Add it')
    return [names[commonest[value]] for value in values]


def mask_files(source: Source, by_name: bool) -> list[str]:
    """Return the masks in VOC's folder, or else, `by_name`, those in a folder such as masks/."""
    start = len(os.path.dirname(source.root))
    pngs = {file: parts_of(file[start:].lower())[:-1] for file in with_suffix(source.files, '.png')}
    masks = [file for file in pngs if detect(file[start:])]
    if masks or not by_name:
        return masks
    return [
        file
        for file, folders in pngs.items()
        if any(folder.endswith(('mask', 'masks')) for folder in folders[1:] or folders)
        and 'images' not in folders[-1:]
    ]


def only_names_masks(xml_files: Sequence[str], masks: Sequence[str]) -> bool:
    """Whether VOC's XML files add nothing to the masks but their classes."""
    return bool(masks) and set(map(stem_of, xml_files)) <= set(map(stem_of, masks))


def _rles_by_value(pixels: np.ndarray) -> dict[int, dict[str, Any]]:
    """Return the mask of each value, from one pass over the pixels."""
    flat = pixels.ravel(order='F')
    starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
    runs = np.stack([starts, np.append(starts[1:], flat.size)], axis=1)
    runs = runs[np.argsort(flat[starts], kind='stable')]
    values, firsts = np.unique(flat[runs[:, 0]], return_index=True)
    rles = {}
    for value, own in zip(values.tolist(), np.split(runs, firsts[1:]), strict=True):
        counts = np.trim_zeros(np.diff(own.ravel(), prepend=0, append=flat.size), 'b')
        rle = dict(size=list(pixels.shape), counts=counts.tolist())
        rles[value] = as_text(coco_mask.frPyObjects(rle, *pixels.shape))
    return rles
