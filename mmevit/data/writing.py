"""Write a whole set, with its pictures and splits, as each format's own tool opens it."""

import base64
import io
import json
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import yaml
from PIL import Image
from pycocotools import mask as coco_mask

from ..utils.console import progress
from ..utils.errors import InputError
from ..utils.files import make_folder
from . import label_studio
from .files import digest, read_json
from .index import fold
from .labelled_images import Split, reader_for
from .labels.label_set import Record, size_of
from .labels.masks import outline, to_rle
from .labels.notes import Note, Remark, Skip
from .labels.writing import write_coco

MANIFEST = '.mmevit-files.json'  # the digest of each file as it was written
LABELME_VERSION = '5.4.0'  # the first with mask shapes


class Picture(NamedTuple):
    record: Record  # with its new name
    objects: list[Record]  # each with its class as `name`


def write_set(
    splits: Mapping[str, Split], out: Path, format: str, image_options: Mapping[str, Any]
) -> list[Remark]:
    """Replaces an earlier one. It is written beside it first, so a failure leaves no half."""
    check_replaceable(out)
    make_folder(out.absolute().parent)
    try:
        with tempfile.TemporaryDirectory(prefix='.mmevit', dir=out.resolve().parent) as partial:
            losses = Writer(splits, Path(partial, 'set'), image_options).write(format)
            Path(partial, 'set', MANIFEST).write_text(json.dumps(_digests(Path(partial, 'set'))))
            out.mkdir(exist_ok=True)
            for entry in out.iterdir():
                shutil.move(entry, partial)
            for entry in Path(partial, 'set').iterdir():
                shutil.move(entry, out)
    except OSError as error:
        raise InputError(f'Cannot write {out}: {error.strerror}. Choose another folder.') from None
    return losses


def check_replaceable(out: Path) -> None:
    """Refuses a folder with any file that a person has put there or corrected."""
    if out.exists() and not out.is_dir():
        raise InputError(f'{out} is a file. Give the name of a folder.')
    written = read_json(out / MANIFEST) if (out / MANIFEST).is_file() else {}
    for name, path in _files(out).items():
        if name not in written or path.is_symlink() or written[name] != digest(str(path)).hex():
            cause = 'has changed since it was written' if name in written else 'no conversion wrote'
            raise InputError(
                f'{out} holds {name}, which {cause}, so it is not replaced. Choose another folder.'
            )


def _files(folder: Path) -> dict[str, Path]:
    paths = [path for path in folder.rglob('*') if path.is_symlink() or not path.is_dir()]
    files = {path.relative_to(folder).as_posix(): path for path in paths}
    return {name: path for name, path in files.items() if path.name not in (MANIFEST, '.DS_Store')}


def _digests(folder: Path) -> dict[str, str]:
    return {name: digest(str(path)).hex() for name, path in _files(folder).items()}


class Writer:
    """The pictures of each split go in one folder, under names that differ in the whole set."""

    def __init__(
        self, splits: Mapping[str, Split], folder: Path, image_options: Mapping[str, Any]
    ) -> None:
        self.splits, self.folder, self.image_options = splits, folder, image_options
        label_sets = [split.labels for split in splits.values()]
        self.classes = list(dict.fromkeys(name for s in label_sets for name in s.class_counts()))
        self.objects = [annotation for labels in label_sets for annotation in labels.annotations]
        self.names = _distinct_names([path for split in splits.values() for path in split.paths()])
        self.notes: Counter[Note] = Counter()

    def write(self, format: str) -> list[Remark]:
        """Returns what the format cannot hold."""
        getattr(self, format.replace('-', '_'))()
        return [Remark(note, count) for note, count in (+self.notes).items()]

    def coco(self) -> None:
        for name, split in self.splits.items():
            pictures = self.copy(name, f'images/{name}')
            images = dict(zip(split.labels.images, (p.record for p in pictures), strict=True))
            file = self.folder / f'annotations/instances_{name}.json'
            write_coco(replace(split.labels, images=images), file)

    def yolo(self) -> None:
        # Ultralytics refuses a mix of boxes and polygons.
        with_masks = all(each['segmentation'] for each in self.objects if not each['iscrowd'])
        labels = {name: label for label, name in enumerate(self.classes)}
        for split in self.splits:
            for image, objects in self.copy(split, f'images/{split}'):
                rows = []
                for each in self.without_crowds(objects):
                    self.notes[Skip.MASK] += bool(each['segmentation']) and not with_masks
                    values = _yolo_values(each, (image['width'], image['height']), with_masks)
                    rows.append(
                        ' '.join([str(labels[each['name']]), *(f'{v:.6f}' for v in values)])
                    )
                self.text(f'labels/{split}/{_stem(image)}.txt', rows)
        # Ultralytics wants both keys, even for a split that the set does not have.
        places = dict.fromkeys(('train', 'val')) | {name: f'images/{name}' for name in self.splits}
        content = places | {'names': dict(enumerate(self.classes))}
        self.text('data.yaml', [yaml.safe_dump(content, allow_unicode=True, sort_keys=False)])

    def voc(self) -> None:
        self.notes[Skip.MASK] += sum(bool(each['segmentation']) for each in self.objects)
        for split in self.splits:
            pictures = list(self.copy(split, 'JPEGImages'))
            for picture in pictures:
                self.text(f'Annotations/{_stem(picture.record)}.xml', [_voc_text(picture)])
            self.text(f'ImageSets/Main/{split}.txt', [_stem(p.record) for p in pictures])
        names = enumerate(['background', *filter(str.isprintable, self.classes)])
        rows = [f'{name}:{n >> 16},{n >> 8 & 255},{n & 255}::' for n, name in names]
        self.text('labelmap.txt', ['# label:color_rgb:parts:actions', *rows])

    def labelme(self) -> None:
        for split in self.splits:
            for image, objects in self.copy(split, split):
                size, numbered = size_of(image), enumerate(self.without_crowds(objects))
                content = dict(
                    version=LABELME_VERSION,
                    flags={},
                    shapes=[
                        s for group, each in numbered for s in _labelme_shapes(each, group, size)
                    ],
                    imagePath=image['file_name'],
                    imageData=None,
                    imageHeight=image['height'],
                    imageWidth=image['width'],
                )
                self.text(f'{split}/{_stem(image)}.json', [json.dumps(content, indent=2)])
        names = filter(str.isprintable, self.classes)
        self.text('labels.txt', ['__ignore__', '_background_', *names])

    def label_studio(self) -> None:
        """Its tasks, beside the same labels as COCO, which is also what it exports."""
        self.coco()
        tasks = []
        for name, split in self.splits.items():
            for key, annotations in split.labels.by_image().items():
                image = split.labels.images[key]
                objects = [a | {'name': split.labels.class_of(a)} for a in annotations]
                path = f'images/{name}/{self.names[split.path_of(image)]}'
                tasks.append(label_studio.task(path, (image['width'], image['height']), objects))
        with_masks = any(each['segmentation'] for each in self.objects)
        self.text('tasks.json', [json.dumps(tasks, indent=1)])
        self.text('interface.xml', [label_studio.interface(self.classes, with_masks)])

    def copy(self, name: str, folder: str) -> Iterator[Picture]:
        split = self.splits[name]
        reader = reader_for(split.labels, **self.image_options)
        (self.folder / folder).mkdir(parents=True, exist_ok=True)
        for key, annotations in progress(split.labels.by_image().items(), f'Writing {name}'):
            image = split.labels.images[key]
            source = split.path_of(image)
            target = self.folder / folder / self.names[source]
            if reader.probe(source, size_of(image)).orientation == 1:
                shutil.copyfile(source, target)
            else:  # tools differ on the tag, so the pixels are saved as the labels saw them
                Image.fromarray(reader.read(source, size_of(image))[..., ::-1]).save(
                    target, quality=95
                )
            objects = [a | {'name': split.labels.class_of(a)} for a in annotations]
            yield Picture(image | {'file_name': target.name}, objects)

    def without_crowds(self, objects: Sequence[Record]) -> list[Record]:
        self.notes[Skip.CROWD] += sum(each['iscrowd'] for each in objects)
        return [each for each in objects if not each['iscrowd']]

    def text(self, name: str, rows: Sequence[str]) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(''.join(f'{row}\n' for row in rows), encoding='utf-8')


def _distinct_names(paths: Sequence[str]) -> dict[str, str]:
    """A label file has its picture's stem, so namesakes take their folders into their names."""
    unique = [PurePath(path) for path in dict.fromkeys(paths)]
    top = os.path.commonpath(list({path.parent for path in unique}))
    counts, taken, names = Counter(fold(path.stem) for path in unique), set(), {}
    for position, path in enumerate(unique):
        parts = path.relative_to(top).with_suffix('').parts
        stem = parts[-1] if counts[fold(path.stem)] == 1 else '_'.join(parts)
        stem = ''.join(c if c.isprintable() else '_' for c in stem.strip().lstrip('.'))
        while fold(stem) in taken:
            stem += f'_{position}'
        taken.add(fold(stem))
        names[str(path)] = stem + path.suffix
    return names


def _stem(image: Record) -> str:
    return os.path.splitext(image['file_name'])[0]


def _corners(each: Record) -> np.ndarray:
    x, y, w, h = each['bbox']
    return np.array([[x, y], [x + w, y + h]], float)


def _yolo_values(each: Record, size: tuple[int, int], with_mask: bool) -> np.ndarray:
    if with_mask:
        points = outline(each['segmentation'])
        (x1, y1), (x2, y2) = _corners(each)
        points = points if len(points) else np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2]])
        return (points / size).clip(0, 1).ravel()
    start, end = (_corners(each) / size).clip(0, 1)
    return np.concatenate([(start + end) / 2, end - start])


def _voc_text(picture: Picture) -> str:
    def add(parent: ElementTree.Element, **children: object) -> None:
        for tag, value in children.items():
            ElementTree.SubElement(parent, tag).text = str(value)

    image, root = picture.record, ElementTree.Element('annotation')
    size = image['width'], image['height']
    add(root, folder='JPEGImages', filename=image['file_name'])
    add(ElementTree.SubElement(root, 'size'), width=size[0], height=size[1], depth=3)
    add(root, segmented=0)
    for each in picture.objects:
        # VOC gives the first and the last pixel, counted from 1, and the two must differ.
        start, end = _corners(each).round().clip(0, size).astype(int)
        start = np.minimum(start + 1, np.maximum(np.array(size) - 1, 1))
        (xmin, ymin), (xmax, ymax) = start, np.maximum(end, start + 1)
        element = ElementTree.SubElement(root, 'object')
        add(element, name=each['name'], pose='Unspecified', truncated=0, difficult=each['iscrowd'])
        add(ElementTree.SubElement(element, 'bndbox'), xmin=xmin, ymin=ymin, xmax=xmax, ymax=ymax)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding='unicode')


def _labelme_shapes(each: Record, group: int, size: Any) -> list[Record]:
    def shape(kind: str, points: np.ndarray, **more: Any) -> Record:
        fields = dict(label=each['name'], points=points.tolist(), group_id=None, shape_type=kind)
        return fields | dict(flags={}) | more

    mask = each['segmentation']
    if isinstance(mask, dict) and coco_mask.area(rle := to_rle(mask, size)):
        x, y, w, h = coco_mask.toBbox(rle).astype(int)
        patch = io.BytesIO()
        Image.fromarray(coco_mask.decode(rle)[y : y + h, x : x + w]).save(patch, 'PNG')
        corners = np.array([[x, y], [x + w - 1, y + h - 1]], float)
        return [shape('mask', corners, mask=base64.b64encode(patch.getvalue()).decode())]
    polygons = [np.reshape(p, (-1, 2)) for p in mask if isinstance(p, list) and len(p) >= 6]
    if not polygons:
        return [shape('rectangle', _corners(each))]
    return [shape('polygon', p, group_id=group if len(polygons) > 1 else None) for p in polygons]
