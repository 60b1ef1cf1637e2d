import json
import random
from pathlib import Path

import numpy as np
import pytest
from mmdet.datasets import CocoDataset
from mmdet.evaluation import CocoMetric
from mmengine.logging import MMLogger
from PIL import Image
from pycocotools import mask as coco_mask

from mmevit.coco.masks import parse_segmentation
from mmevit.coco.notes import Repair
from mmevit.coco.records import read_coco
from mmevit.coco.values import BadRecord
from mmevit.compat.singletons import separate_singletons
from mmevit.utils.errors import InputError
from tests.coco.coco_cases import (
    CLASSES,
    HEIGHT,
    RESPELLINGS,
    WIDTH,
    change,
    clean,
    dataset,
    metric_scores,
    noisy_predictions,
    plain_pycocotools,
    samples,
    save,
)


@pytest.fixture(autouse=True)
def images(isolated):
    Path('set').mkdir()
    for image in clean()['images']:
        Image.new('RGB', (WIDTH, HEIGHT)).save(image['file_name'])


def check_respelling(seed, names, encoding='utf-8'):
    stock = CocoDataset(
        ann_file=save(clean(seed), 'clean.json'),
        metainfo=dict(classes=CLASSES),
        data_prefix=dict(img=''),
    )
    content = clean(seed)
    for name in names:
        RESPELLINGS[name](content)
    path = save(content, encoding=encoding)
    before = Path(path).read_bytes()
    ours = dataset(path)
    assert [s | {'img_id': 0} for s in samples(ours)] == [s | {'img_id': 0} for s in samples(stock)]
    assert [s['img_id'] for s in samples(ours)] == [image['id'] for image in content['images']]
    expected = metric_scores('clean.json', stock, CocoMetric, classwise=True)
    assert 0 < expected['coco/bbox_mAP'] < 1
    assert metric_scores(path, ours, classwise=True) == expected
    assert Path(path).read_bytes() == before


@pytest.mark.parametrize('name', RESPELLINGS)
def test_one_respelling_changes_neither_samples_nor_ap(name):
    check_respelling(0, [name])


@pytest.mark.parametrize('seed', range(20))
def test_no_mix_of_respellings_does_either(seed):
    rng = random.Random(seed)
    names = [name for name in RESPELLINGS if rng.random() < 0.4]
    check_respelling(seed, names, rng.choice(['utf-8', 'utf-8-sig', 'utf-16']))


@pytest.mark.parametrize('split', ['train', 'val'])
def test_genuine_coco_gives_the_stock_samples(shared, split):
    path = str(shared / f'data/coco_sample/annotations/instances_{split}2017.json')
    options = dict(data_prefix=dict(img='x'), filter_cfg=dict(filter_empty_gt=True, min_size=32))
    stock = CocoDataset(ann_file=path, **options)
    assert samples(dataset(path, CocoDataset.METAINFO['classes'], **options)) == samples(stock)
    assert read_coco(path).is_official
    assert not any(isinstance(note, Repair) for note in +read_coco(path).notes)


def test_genuine_coco_gives_the_numbers_of_pycocotools(shared, cli):
    path = shared / 'data/coco_sample/annotations/instances_val2017.json'
    data = dataset(path, CocoDataset.METAINFO['classes'])
    predictions = noisy_predictions(data)
    scores = metric_scores(path, data, predictions=predictions, outfile_prefix='out/r')
    assert scores == metric_scores(path, data, CocoMetric, predictions)

    cli('eval', path, 'out/r.segm.json', '--json', 'scores.json')
    ours = json.loads(Path('scores.json').read_text())
    masks = json.loads(Path('out/r.segm.json').read_text())
    masks = [{k: v for k, v in result.items() if k != 'bbox'} for result in masks]
    for kind, results in (('bbox', 'out/r.bbox.json'), ('segm', masks)):
        keys = [f'{kind}_mAP{end}' for end in ('', '_50', '_75', '_s', '_m', '_l')]
        expected = plain_pycocotools(path, results, kind)
        assert [ours[key] for key in keys] == pytest.approx(expected, abs=1e-11)
        assert [scores[f'coco/{key}'] for key in keys] == [round(v, 3) for v in expected]


def test_labels_follow_the_order_of_the_config():
    path = save(clean())
    backwards = dataset(path, CLASSES[::-1])
    assert [i['bbox_label'] for i in samples(backwards)[0]['instances'][:3]] == [2, 1, 0]
    assert metric_scores(path, backwards) == metric_scores(path, dataset(path))


def test_results_keep_the_ids_of_the_user():
    content = clean()
    change('images', id=lambda i: f'photo-{i}')(content)
    change('categories', id=lambda i: 40 - i)(content)
    change('annotations', image_id=lambda i: f'photo-{i}', category_id=lambda i: 40 - i)(content)
    metric_scores(save(content), dataset('labels.json'), outfile_prefix='r')
    results = json.loads(Path('r.bbox.json').read_text())
    ids = [
        [(r['image_id'], r['category_id']) for r in rs] for rs in (results, content['annotations'])
    ]
    assert ids[0] == ids[1]


def test_repairs_are_reported_once_with_counts(capsys):
    content = clean()
    RESPELLINGS['no_area'](content)
    content['annotations'][0]['bbox'][2] = 500
    with separate_singletons():
        MMLogger.get_instance('repairs')
        metric_scores(save(content), dataset('labels.json'))
    out = capsys.readouterr().out
    assert out.count('Repaired: missing areas (12).') == 1
    assert out.count("boxes past the image's edge, which training clips (1)") == 1


def test_no_detections_score_0():
    data = dataset(save(clean()))
    predictions = noisy_predictions(data)
    for prediction in predictions:
        prediction['pred_instances'] = {k: v[:0] for k, v in prediction['pred_instances'].items()}
    scores = metric_scores('labels.json', data, predictions=predictions)
    assert scores['coco/bbox_mAP'] == scores['coco/segm_mAP_50'] == 0


def test_a_subset_is_scored_against_its_own_labels():
    content = clean()
    whole = metric_scores(save(content), dataset('labels.json', indices=2))
    del content['images'][2:], content['annotations'][8:]
    assert whole == metric_scores(save(content), dataset('labels.json'))


def test_an_evaluator_with_another_file_is_refused():
    other = clean()
    change('images', file_name=lambda name: name + '.jpg')(other)
    with pytest.raises(InputError, match='the same ann_file'):
        metric_scores(save(other, 'other.json'), dataset(save(clean())))


@pytest.mark.parametrize(
    ('fault', 'message'),
    [
        (dict(image_id=99), r'annotations\[5\] \(id 6\) has image_id 99, which no image'),
        (dict(category_id=0), 'has category_id 0, which no category'),
        (dict(category_id=None), 'has no category_id'),
        (dict(bbox=[1, 2, 3]), 'has 3 numbers in its bbox'),
        (dict(bbox=[1, 2, 3, '4,5']), "has '4,5' in its bbox"),
        (dict(bbox=[1, 2, 3, float('nan')]), 'non-finite'),
        (dict(bbox=None, segmentation=[]), 'neither a bbox nor a segmentation'),
        (dict(iscrowd='maybe'), 'Write 0 or 1'),
        (dict(segmentation=[[1, 2, 3, 4, 5, 6, 7]]), 'odd count'),
        (dict(segmentation=[[1, 2, 3, 4, 5, 1e12]]), 'huge'),
        (dict(segmentation=[[1, 2, 3, 4, 5, 5e7]]), 'far outside'),
        (dict(segmentation=[[1, 2, -5e7, 4, 5, 6]]), 'far outside'),
        (dict(segmentation=dict(size=[WIDTH, HEIGHT], counts=[1])), 'RLE of size'),
        (dict(segmentation=dict(size=[HEIGHT, WIDTH], counts='abc0')), 'do not add up'),
    ],
)
def test_a_broken_record_is_named(fault, message):
    content = clean()
    content['annotations'][5].update(fault)
    with pytest.raises(InputError, match=rf'labels\.json has 1 bad record(.|\n)*{message}'):
        read_coco(save(content))


@pytest.mark.parametrize(
    ('fault', 'message'),
    [
        (change('images', id=lambda _: 8), 'shares its id with set/8.png'),
        (change('categories', id=lambda _: 1), "shares its id with 'cat'"),
        (change('images', width=lambda _: 10**9), 'MMEVIT_MAX_MEGAPIXELS'),
        (change('annotations', bbox=lambda b: [v / 400 for v in b]), 'between 0 and 1'),
        (change('annotations', bbox=lambda b: [100, 90, 190, 150]), r'\[x1, y1, x2, y2\]'),
        (change('categories', name=lambda name: name + 's'), "no category for the config's 'cat'"),
        (change('images', file_name=lambda name: f'{name}/set/8.png'), 'would both be read'),
        (lambda content: content.pop('images'), "no list of 'images'"),
    ],
)
def test_an_ambiguous_file_is_refused(fault, message):
    content = clean()
    fault(content)
    with pytest.raises(InputError, match=message):
        dataset(save(content))


def test_any_junk_in_any_field_is_read_or_refused_clearly():
    rng = random.Random(0)
    junk = [None, '', 'x', -1, 1.5, True, [], [[]], [None], [[1], 2], {}, {'size': 1}, 10**400]
    outcomes = set()
    for _ in range(600):
        content = clean()
        record = rng.choice(content[rng.choice(['images', 'annotations', 'categories'])])
        for field in rng.sample(list(record), 2):
            record[field] = rng.choice(junk)
        try:
            outcomes.add(type(read_coco(save(content))).__name__)
        except InputError as error:
            outcomes.add(str(error).split()[0].rstrip(':'))
    assert outcomes == {'Annotations', 'labels.json'}


def test_rle_is_checked_as_pycocotools_writes_it():
    rng = np.random.default_rng(0)
    for _ in range(100):
        h, w = rng.integers(1, 300, 2).tolist()
        mask = np.asfortranarray(rng.random((h, w)) < rng.random() ** 8, np.uint8)
        rle = dict(size=[h, w], counts=coco_mask.encode(mask)['counts'].decode())
        assert parse_segmentation(rle, (w, h)) == rle
        with pytest.raises(BadRecord):
            parse_segmentation(rle | dict(size=[h + 1, w]), None)


def test_a_number_too_long_for_python_is_refused():
    Path('a.json').write_text('{"images": [{"id": ' + '9' * 5000 + '}]}')
    with pytest.raises(InputError, match=r'a\.json'):
        read_coco('a.json')


def test_the_size_limit_is_adjustable(monkeypatch):
    monkeypatch.setenv('MMEVIT_MAX_JSON_MB', '0.001')
    with pytest.raises(InputError, match=r'over the limit of 0\.001.*MMEVIT_MAX_JSON_MB'):
        read_coco(save(clean()))
