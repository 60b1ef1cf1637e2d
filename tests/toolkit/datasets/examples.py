"""Small labelled folders, written as each tool would, and what reading makes of them."""

import itertools
import json
from pathlib import Path

import numpy as np
from PIL import Image

from mmevit.toolkit.datasets.reading import read_dataset

SIZE = (100, 50)
BOX, ROW = [40, 15, 20, 20], '0 0.5 0.5 0.2 0.4\n'
_seeds = itertools.count()


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode())


def write_image(path, size=SIZE):
    """No two are duplicates."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    patches = np.random.default_rng(next(_seeds)).integers(0, 256, (6, 6), np.uint8)
    Image.fromarray(patches).resize(size, Image.NEAREST).save(path)


def yolo(*names, row=ROW, root='d'):
    for name in names:
        write_image(f'{root}/images/{name}.png')
        write(f'{root}/labels/{name}.txt', row)


def yolo_text(objects, classes):
    return ''.join(
        f'{classes.index(name)} {(x + w / 2) / 100} {(y + h / 2) / 50} {w / 100} {h / 50}\n'
        for name, (x, y, w, h) in objects
    )


def voc_text(objects=(('a', BOX),), extra=''):
    tags = ''.join(
        f'<object><name>{name}</name>{extra}<bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin>'
        f'<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>'
        for name, (x, y, w, h) in objects
    )
    return f'<annotation><size><width>100</width><height>50</height></size>{tags}</annotation>'


def voc(*names, root='d', **lists):
    for name in names:
        write_image(f'{root}/JPEGImages/{name}.jpg')
        write(f'{root}/Annotations/{name}.xml', voc_text())
    for name, rows in lists.items():
        write(f'{root}/ImageSets/Main/{name}.txt', '\n'.join(rows))


def labelme_text(image_path, objects=(('a', BOX),), **fields):
    shapes = [
        dict(label=name, shape_type='rectangle', points=[[x, y], [x + w, y + h]])
        for name, (x, y, w, h) in objects
    ]
    return json.dumps(dict(shapes=shapes, imagePath=image_path, **fields))


def coco_text(objects_by_name, classes=('a',), **fields):
    if not isinstance(objects_by_name, dict):
        objects_by_name = {name: [(classes[0], BOX)] for name in objects_by_name}
    images, annotations = [], []
    for number, (file_name, objects) in enumerate(objects_by_name.items(), start=1):
        images.append(dict(id=number, file_name=file_name, width=100, height=50))
        for name, box in objects:
            ids = dict(id=len(annotations) + 1, image_id=number, category_id=classes.index(name))
            annotations.append(ids | dict(bbox=box, area=box[2] * box[3], iscrowd=0) | fields)
    categories = [dict(id=number, name=name) for number, name in enumerate(classes)]
    return json.dumps(dict(images=images, annotations=annotations, categories=categories))


def whole(source, **options):
    return read_dataset(source, need_images=False, **options).split('all').labels


def objects(source, **options):
    labels = whole(source, **options)
    return [
        (
            labels.images[a['image_id']]['file_name'],
            labels.class_of(a),
            [round(value, 6) for value in a['bbox']],
        )
        for a in labels.annotations
    ]


def stems(data):
    """The images of each split, as one string of their sorted stems."""
    data = read_dataset(data) if isinstance(data, str) else data
    return {
        name: ' '.join(sorted(Path(path).stem for path in split.paths()))
        for name, split in data.splits.items()
    }


def skipped(data):
    data = read_dataset(data) if isinstance(data, str) else data
    summary = data.summary()
    for counts in summary.files:
        groups = [group.files for group in summary.skipped if group.kind == counts.kind]
        assert counts.found == counts.used + sum(map(len, groups))
    return {file: group.reason for group in summary.skipped for file in group.files}


def notes(data):
    data = read_dataset(data) if isinstance(data, str) else data
    return {remark.note: remark.count for remark in data.summary().remarks}
