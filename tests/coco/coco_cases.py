"""A clean COCO file, predictions for it, and ways to spell the same file differently."""

import contextlib
import io
import json
import random
from pathlib import Path

import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmevit.coco.dataset import EViTCocoDataset
from mmevit.coco.metric import EViTCocoMetric

CLASSES = ('cat', 'Dog', 'émeu')
WIDTH, HEIGHT = 200, 160


def clean(seed=0):
    rng = random.Random(seed)
    images = [dict(id=i, file_name=f'set/{i}.png', width=WIDTH, height=HEIGHT) for i in (8, 10, 9)]
    annotations = []
    for image in images:
        for category in (1, 2, 3, rng.randint(1, 3)):
            x, y, w, h = (rng.randint(4, high) for high in (80, 50, 110, 100))
            annotations.append(
                dict(
                    id=len(annotations) + 1,
                    image_id=image['id'],
                    category_id=category,
                    bbox=[x, y, w, h],
                    area=w * h,
                    iscrowd=0,
                    segmentation=[[x, y, x + w, y, x + w, y + h, x, y + h]],
                )
            )
    categories = [dict(id=i, name=name) for i, name in enumerate(CLASSES, start=1)]
    return dict(info={}, images=images, annotations=annotations, categories=categories)


def save(content, name='labels.json', encoding='utf-8'):
    Path(name).write_text(json.dumps(content, ensure_ascii=False), encoding)
    return name


def dataset(path, classes=CLASSES, **options):
    options = dict(data_prefix=dict(img='')) | options
    return EViTCocoDataset(ann_file=str(path), metainfo=dict(classes=classes), **options)


def samples(data):
    return [data.get_data_info(i) for i in range(len(data))]


def noisy_predictions(data, masks=True):
    """An imperfect detector, with tied scores. Its masks are its boxes."""
    rng = torch.Generator().manual_seed(0)
    predictions = []
    for sample in samples(data):
        boxes = torch.tensor([i['bbox'] for i in sample['instances']]).reshape(-1, 4)
        boxes = boxes + 2 * torch.randn(boxes.shape, generator=rng)
        boxes[:, 2:] = boxes[:, 2:].maximum(boxes[:, :2] + 1)
        found = dict(
            bboxes=boxes,
            scores=torch.randint(1, 4, (len(boxes),), generator=rng) / 4,
            labels=torch.tensor([i['bbox_label'] for i in sample['instances']]).long(),
        )
        shape = sample['height'], sample['width']
        if masks:
            found['masks'] = torch.zeros(len(boxes), *shape, dtype=torch.bool)
            for mask, (x1, y1, x2, y2) in zip(found['masks'], boxes.clamp(0).long(), strict=True):
                mask[y1:y2, x1:x2] = True
        ids = {key: sample[key] for key in ('img_id', 'img_path')}
        predictions.append(dict(ids, ori_shape=shape, pred_instances=found))
    return predictions


def metric_scores(path, data, kind=EViTCocoMetric, predictions=None, **options):
    metric = kind(str(path), **dict(metric=['bbox', 'segm']) | options)
    metric.dataset_meta = data.metainfo
    predictions = predictions or noisy_predictions(data, masks='segm' in metric.metrics)
    metric.process({}, predictions)
    return metric.evaluate(len(predictions))


def plain_pycocotools(annotations, results, kind):
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(annotations)
        evaluation = COCOeval(truth, truth.loadRes(results), kind)
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation.stats[:6].tolist()


def change(section, **fields):
    """A respelling that maps each named field of each record, or removes it for None."""

    def apply(content):
        for record in content[section]:
            for field, function in fields.items():
                if function is None:
                    record.pop(field, None)
                elif field in record:
                    record[field] = function(record[field])

    return apply


def together(*steps):
    return lambda content: [step(content) for step in steps]


def as_text(value):
    return [as_text(item) for item in value] if isinstance(value, list) else str(value)


# They apply in this order, in any subset.
RESPELLINGS = dict(
    annotation_ids_from_0=change('annotations', id=lambda i: i - 1),
    repeated_annotation_ids=change('annotations', id=lambda i: i % 3),
    text_annotation_ids=change('annotations', id=lambda i: f'box-{i}'),
    no_annotation_ids=change('annotations', id=None),
    image_ids_from_0=together(
        change('images', id=lambda i: i - 8), change('annotations', image_id=lambda i: i - 8)
    ),
    category_ids_reversed_from_0=together(
        change('categories', id=lambda i: 3 - i), change('annotations', category_id=lambda i: 3 - i)
    ),
    text_references=change('annotations', image_id=str, category_id=str),
    text_ids=together(change('images', id=str), change('categories', id=str)),
    categories_reordered=lambda c: c['categories'].reverse(),
    letter_case=change('categories', name=str.upper),
    unused_category=lambda c: c['categories'].insert(0, dict(id=77, name='animals')),
    same_name_twice=lambda c: c['categories'].insert(0, dict(c['categories'][-1], id=50)),
    categories_repeated=lambda c: c['categories'].extend(map(dict, list(c['categories']))),
    drawn_backwards=change('annotations', bbox=lambda b: [b[0] + b[2], b[1], -b[2], b[3]]),
    flat_polygons=change('annotations', segmentation=lambda polygons: polygons[0]),
    text_numbers=together(
        change('annotations', bbox=as_text, area=str, iscrowd=str, segmentation=as_text),
        change('images', width=str, height=str),
    ),
    no_boxes=change('annotations', bbox=None),
    no_area=change('annotations', area=None),
    no_iscrowd=change('annotations', iscrowd=None),
    no_info=lambda c: c.pop('info'),
    no_sizes=change('images', width=None, height=None),
    foreign_folders=change('images', file_name=lambda name: f'../../upload/{name}'),
    backslashes=change('images', file_name=lambda name: name.replace('/', '\\')),
)
