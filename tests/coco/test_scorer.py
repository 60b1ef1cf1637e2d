"""The scorer against pycocotools, and the metric against the scorer."""

import contextlib
import copy
import io
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from mmdet.evaluation import CocoMetric
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import mmevit
from mmevit.coco.metric import RECALLS, EViTCocoMetric
from mmevit.coco.records import read_coco
from mmevit.coco.scorer import Rules, score
from mmevit.toolkit.scoring.results_file import parse_results
from tests.coco.coco_cases import change, clean, dataset, metric_scores, noisy_predictions, save


def assert_equal_to_pycocotools(path, results, kind):
    """Not only the twelve figures: every precision and recall behind them."""
    field = 'segmentation' if kind == 'segm' else 'bbox'
    results = [
        {key: r[key] for key in ('image_id', 'category_id', 'score', field)} for r in results
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(path)
        expected = COCOeval(truth, truth.loadRes(copy.deepcopy(results)), field[:4])
        expected.params.useCats = int(kind != 'proposal')
        expected.evaluate()
        expected.accumulate()
    labels = read_coco(path)
    parsed = parse_results(results, 'results', labels)
    scores = score(labels, parsed, kind, list(labels.class_counts()), Rules(100, (1, 10)))
    assert 0 < scores.ap() < 1
    np.testing.assert_allclose(scores.precision, expected.eval['precision'], atol=1e-12)
    np.testing.assert_allclose(scores.recall, expected.eval['recall'], atol=1e-12)


def near_misses(content, seed):
    """Shifted copies of the labels, with tied scores and some in the wrong class."""
    rng, results = np.random.default_rng(seed), []
    api = COCO()
    api.imgs = {image['id']: image for image in content['images']}
    for annotation in content['annotations'] * 3:
        mask = np.roll(api.annToMask(annotation), rng.integers(-4, 5, 2), (0, 1))
        rle = coco_mask.encode(np.asfortranarray(mask))
        other = content['annotations'][rng.integers(len(content['annotations']))]
        results.append(
            dict(
                image_id=annotation['image_id'],
                category_id=(annotation if rng.random() < 0.8 else other)['category_id'],
                score=rng.integers(1, 6).item() / 5,
                bbox=np.abs(annotation['bbox'] + rng.normal(0, 3, 4)).tolist(),
                segmentation=rle | {'counts': rle['counts'].decode()},
            )
        )
    return results


@pytest.mark.parametrize('kind', ['bbox', 'segm', 'proposal'])
@pytest.mark.parametrize('seed', range(5))
def test_generated_crowds_and_ties_score_as_in_pycocotools(seed, kind):
    content = clean(seed)
    for annotation in content['annotations'][seed::4]:
        annotation['iscrowd'] = 1
    assert_equal_to_pycocotools(save(content), near_misses(content, seed), kind)


@pytest.mark.integration
def test_real_masks_and_crowds_score_as_in_pycocotools(shared):
    path = str(shared / 'data/coco_sample/annotations/instances_train2017.json')
    content = json.loads(Path(path).read_text())
    assert any(annotation['iscrowd'] for annotation in content['annotations'])
    results = near_misses(content, 0)
    for kind in ('bbox', 'segm'):
        assert_equal_to_pycocotools(path, results, kind)


def test_nothing_that_is_given_changes():
    content = clean()
    results = near_misses(content, 0)
    change('images', width=None, height=None)(content)
    path, given = save(content), copy.deepcopy(results)
    mmevit.evaluate(path, given)
    assert given == results

    labels = read_coco(path)
    parsed = parse_results(results, 'results', labels)
    before = copy.deepcopy((labels, parsed))
    for kind in ('bbox', 'segm'):
        score(labels, parsed, kind, list(labels.class_counts()))
    assert (labels, parsed) == before

    data, metric = dataset(save(clean(), 'sized.json')), EViTCocoMetric(path, ['bbox', 'segm'])
    metric.dataset_meta = data.metainfo
    metric.process({}, noisy_predictions(data))
    metric.evaluate(len(data))
    assert metric.labels == labels


@pytest.fixture
def dense():
    """300 objects of one class in one image."""
    content = clean()
    content['annotations'] = [
        dict(id=i + 1, image_id=8, category_id=1, bbox=[i % 20 * 10, i // 20 * 10, 9, 9])
        for i in range(300)
    ]
    data = dataset(save(content))
    predictions = noisy_predictions(data, masks=False)
    boxes = [instance['bbox'] for instance in data.get_data_info(0)['instances']]
    predictions[0]['pred_instances']['bboxes'] = torch.tensor(boxes).float()
    return lambda **options: metric_scores(
        'labels.json', data, predictions=predictions, metric='bbox', **options
    )


@pytest.mark.parametrize(('limit', 'ap'), [(None, 1.0), (100, 0.337)])
def test_the_metric_and_eval_count_every_result_of_a_crowd_unless_told(dense, cli, limit, ap):
    scores = dense(outfile_prefix='r', max_dets=limit)
    flags = ['--max-dets', limit] if limit else []
    said = cli('eval', 'labels.json', 'r.bbox.json', '--json', 's.json', *flags)
    assert ('--max-dets 300' in said) == bool(limit)
    saved = json.loads(Path('s.json').read_text())
    for key in ('bbox_mAP', 'bbox_mAP_50', 'bbox_mAP_s'):
        assert scores[f'coco/{key}'] == round(saved[key], 3) == ap  # 34 of 101 recall steps


def test_the_limit_can_be_lifted(dense, cli):
    for options in (dict(max_dets=300), dict(proposal_nums=(300, 600, 1000))):
        assert dense(outfile_prefix='r', **options)['coco/bbox_mAP'] == 1
    assert '--max-dets' not in cli('eval', 'labels.json', 'r.bbox.json', '--max-dets', 300)
    assert mmevit.evaluate('labels.json', 'r.bbox.json', max_dets=300)['bbox_mAP'] == 1


@pytest.mark.parametrize(
    'options',
    [
        dict(metric='proposal'),
        dict(metric='proposal_fast'),
        dict(metric='bbox', metric_items=['mAP', *RECALLS]),
        dict(metric='bbox', iou_thrs=np.array([0.5, 0.6])),
    ],
)
def test_the_other_options_of_mmdet_give_its_figures(options):
    data = dataset(save(clean()))
    expected = metric_scores('labels.json', data, CocoMetric, **options)
    assert metric_scores('labels.json', data, **options) == pytest.approx(expected)


def test_samples_may_carry_their_own_labels():
    data = dataset(save(clean()))
    metric = EViTCocoMetric()
    metric.dataset_meta = data.metainfo
    for i, prediction in enumerate(noisy_predictions(data)):
        metric.process({}, [prediction | {'instances': data.get_data_info(i)['instances']}])
    assert metric.evaluate(len(data)) == metric_scores('labels.json', data, metric='bbox')


def test_lvis_is_refused(cli):
    content = clean()
    content['images'][0]['neg_category_ids'] = [2]
    assert 'LVISMetric' in cli('eval', save(content), save([], 'r.json'), status=1)


def test_a_class_name_is_never_markup(cli):
    content = clean()
    content['categories'][0]['name'] = name = '[bold]:cat:[/x] ' + 'long ' * 30 + 'end'
    assert name in cli('eval', save(content), save([], 'r.json'))


def test_a_class_that_is_never_found_counts_as_zero():
    boxes = [dict(image_id=1, category_id=i, bbox=[20 * i, 0, 9, 9]) for i in (1, 2)]
    categories = [dict(id=i, name=name) for i, name in enumerate(['found', 'missed', 'absent'], 1)]
    images = [dict(id=1, file_name='a.png', width=64, height=64)]
    Path('a.json').write_text(
        json.dumps(dict(images=images, categories=categories, annotations=boxes))
    )
    scores = mmevit.evaluate('a.json', [boxes[0] | dict(score=0.9)])
    assert scores['bbox_mAP_per_class'] == dict(found=1, missed=0, absent=None)
    assert scores['bbox_mAP'] == 0.5
