"""Labels as Label Studio's pre-annotated tasks, and the labelling interface that shows them."""

import json
from collections.abc import Sequence
from urllib.parse import quote
from xml.etree import ElementTree

import numpy as np

from ....coco.annotations import Record
from ..polygons import outline
from . import coco
from .dataset_writer import DatasetWriter

LOCAL_FILES = '/data/local-files/?d='  # then the path below its document root


def write(writer: DatasetWriter) -> None:
    """Write the tasks, and the same labels as COCO, which is what Label Studio exports."""
    coco.write(writer)
    tasks = []
    for name, split in writer.splits.items():
        for key, annotations in split.labels.by_image().items():
            image = split.labels.images[key]
            objects = [a | {'name': split.labels.class_of(a)} for a in annotations]
            path = f'images/{name}/{writer.names[split.path_of(image)]}'
            tasks.append(task(path, (image['width'], image['height']), objects))
    with_masks = any(each['segmentation'] for each in writer.objects)
    writer.text('tasks.json', [json.dumps(tasks, indent=1)])
    writer.text('interface.xml', [interface(writer.classes, with_masks)])


def task(path: str, size: tuple[int, int], objects: Sequence[Record]) -> Record:
    """Each object has its class as `name`. Coordinates are percentages of the image's sides."""
    regions = []
    for number, each in enumerate(objects):
        if each['segmentation']:
            points = 100 * outline(each['segmentation']) / size
            kind, value = 'polygonlabels', dict(points=points.tolist())
        else:
            x, y, width, height = (100 * np.array(each['bbox']) / (size * 2)).tolist()
            kind, value = 'rectanglelabels', dict(x=x, y=y, width=width, height=height, rotation=0)
        region: Record = dict(id=f'object{number}', type=kind, from_name='label', to_name='image')
        region |= dict(original_width=size[0], original_height=size[1], image_rotation=0)
        regions.append(region | dict(value=value | {kind: [each['name']]}))
    address = LOCAL_FILES + quote(path, errors='surrogateescape')
    return dict(
        data=dict(image=address), predictions=[dict(model_version='mmevit', result=regions)]
    )


def interface(classes: Sequence[str], with_masks: bool) -> str:
    view, tool = ElementTree.Element('View'), 'PolygonLabels' if with_masks else 'RectangleLabels'
    ElementTree.SubElement(view, 'Image', name='image', value='$image')
    labels = ElementTree.SubElement(view, tool, name='label', toName='image')
    for name in classes:
        ElementTree.SubElement(labels, 'Label', value=name)
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding='unicode')
