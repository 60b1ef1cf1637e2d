"""Matches and the figures made of them, against pycocotools and against cases worked by hand."""

import copy
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import mmevit
from mmevit.coco.records import read_coco
from mmevit.toolkit.report.lost_ap import ap50
from mmevit.toolkit.report.mistakes import analyze
from mmevit.toolkit.scoring.matching import match
from mmevit.toolkit.scoring.scored_results import ScoredResults
from tests.coco.coco_cases import save
from tests.toolkit.report.cases import A, B, analysis_of, box, coco_case, random_case


def counts_by_pycocotools(path, results, kind):
    """Correct detections, false positives and objects not found."""
    truth = COCO(path)
    scorer = COCOeval(truth, truth.loadRes(copy.deepcopy(results)), kind)
    scorer.params.iouThrs, scorer.params.areaRng = np.array([0.5]), [[0, 1e10]]
    scorer.evaluate()
    counts = np.zeros(3, int)
    for each in filter(None, scorer.evalImgs):
        matched = each['dtMatches'][0][each['dtIgnore'][0] == 0] > 0
        counts += matched.sum(), (~matched).sum(), (each['gtIgnore'] == 0).sum() - matched.sum()
    return counts.tolist()


@pytest.mark.parametrize('kind', ['bbox', 'segm'])
@pytest.mark.parametrize('seed', range(5))
def test_every_threshold_counts_as_pycocotools_does(seed, kind):
    content, results = random_case(seed)
    path = str(save(content))
    scored = ScoredResults.of(read_coco(path), results, 'results', 100)
    matches = scored.matches()[kind]

    def counts(threshold):
        return counts_by_pycocotools(path, [r for r in results if r['score'] >= threshold], kind)

    def f1(threshold):
        correct, false_positives, misses = counts(threshold)
        return 2 * correct / (2 * correct + false_positives + misses)

    scores = {result['score'] for result in results}
    assert f1(matches.best_f1_threshold()) == max(map(f1, scores)) > 0
    for threshold in scores:
        analysis = analyze(matches, scored.scores[kind], threshold)
        chosen, mistakes = analysis.chosen, Counter(analysis.mistakes)
        correct, false_positives, misses = counts(threshold)
        assert (chosen.correct, chosen.false_positives) == (correct, false_positives)
        assert mistakes.total() - mistakes['missed'] == false_positives
        assert (~matches.above(threshold).is_found()).sum() == misses
        extra = mistakes['duplicate'] + mistakes['background']
        assert sum(cell.count for cell in analysis.confusions) == correct + misses + extra
        assert analysis.object_outcomes['missed'] == mistakes['missed'] <= misses
        for each in analysis.classes:
            row = [cell.count for cell in analysis.confusions if cell.labelled == each.name]
            assert sum(row) == each.objects


@pytest.mark.parametrize('max_dets', [2, 100])
@pytest.mark.parametrize('seed', range(5))
def test_the_ap_that_mistakes_are_weighed_by_is_the_scorer_s(seed, max_dets):
    content, results = random_case(seed)
    scored = ScoredResults.of(read_coco(save(content)), results, 'results', max_dets)
    for kind, matches in scored.matches().items():
        expected = scored.scores[kind].ap('mAP_50')
        assert expected > 0
        assert ap50(matches.detections, matches.objects) == pytest.approx(expected)


def test_there_is_no_best_threshold_without_a_correct_detection():
    labels = read_coco(save(random_case(0)[0]))
    assert match(labels, []).best_f1_threshold() is None
    stray = dict(image_id=1, category_id=1, bbox=[90, 90, 2, 2], score=0.9)
    assert match(labels, [stray]).best_f1_threshold() is None


# Class A has objects at 0 and 100, and B one at 200. All but that at 100 are found, at 0.6.
@pytest.mark.parametrize(
    ('further', 'mistake', 'ap_before'),
    [
        ([], 'missed', (51 / 101 + 1) / 2),
        ([(B, box(100), 0.9)], 'wrong_class', (51 / 101 + 1 / 2) / 2),
        ([(A, box(125), 0.9)], 'loose', (51 / 101 / 2 + 1) / 2),
        (
            [(A, box(100), 0.9), (A, box(101), 0.8)],
            'duplicate',
            (51 / 101 + 50 / 101 * 2 / 3 + 1) / 2,
        ),
        ([(A, box(100), 0.9), (B, box(100), 0.8)], 'wrong_class', (1 + 1 / 2) / 2),
        ([(A, box(100), 0.8), (A, box(300), 0.9)], 'background', (2 / 3 + 1) / 2),
    ],
)
def test_a_mistake_counts_once_and_costs_all_that_is_lost(further, mistake, ap_before):
    objects = [(A, box(0)), (A, box(100)), (B, box(200))]
    analysis = analysis_of(objects, [(A, box(0), 0.6), (B, box(200), 0.6), *further])
    assert +Counter(analysis.mistakes) == {mistake: 1}
    assert analysis.scores['mAP_50'] == pytest.approx(ap_before)
    assert +Counter(analysis.lost_ap50) == {mistake: pytest.approx(1 - ap_before)}


def confusions_of(analysis):
    return {(cell.labelled, cell.detected): cell.count for cell in analysis.confusions}


@pytest.mark.parametrize('score_thr', [0.5, 0.3])
def test_a_wrong_class_above_the_right_one_is_a_confusion_at_any_threshold(score_thr):
    objects = [(A, box(0)), (B, box(100))]
    found = [(B, box(0), 0.9), (A, box(0), 0.4), (B, box(100), 0.8)]
    analysis = analysis_of(objects, found, score_thr)
    assert +Counter(analysis.mistakes) == {'wrong_class': 1}
    assert +Counter(analysis.lost_ap50) == {'wrong_class': pytest.approx(0.25)}
    assert confusions_of(analysis) == {('a', 'b'): 1, ('b', 'b'): 1}
    assert analysis.chosen.recall == (1 if score_thr < 0.4 else 0.5)


@pytest.mark.parametrize(
    ('found', 'mistake'),
    [
        ([(A, box(0), 0.9), (B, box(0), 0.8)], 'wrong_class'),
        ([(B, box(0), 0.9), (A, box(0), 0.9)], 'wrong_class'),
        ([(A, box(25), 0.9), (A, box(0), 0.8)], 'loose'),
    ],
)
def test_a_weaker_wrong_class_or_a_loose_box_is_no_confusion_and_no_duplicate(found, mistake):
    analysis = analysis_of([(A, box(0))], found)
    assert +Counter(analysis.mistakes) == {mistake: 1}
    assert confusions_of(analysis) == {('a', 'a'): 1}


@pytest.mark.parametrize('kind', ['bbox', 'segm'])
@pytest.mark.parametrize('seed', range(5))
def test_an_object_s_highest_scoring_detection_decides_its_class(seed, kind):
    content, results = random_case(seed, classes=4, images=12, objects=14, results=120)
    content['annotations'] = list({a['image_id']: a for a in content['annotations'][2:]}.values())
    results = [dict(r, score=(i * 37 % 120 + 1) / 121) for i, r in enumerate(results)]
    expected = Counter()
    for label in content['annotations']:
        if kind == 'bbox':
            truth, field = [label['bbox']], 'bbox'
        else:
            truth, field = coco_mask.frPyObjects(label['segmentation'], 99, 99), 'segmentation'
        on_it = [
            (r['score'], r['category_id'])
            for r in results
            if r['image_id'] == label['image_id'] and coco_mask.iou([r[field]], truth, [0]) >= 0.5
        ]
        if on_it:
            expected[f'class {label["category_id"] - 1}', f'class {max(on_it)[1] - 1}'] += 1
    scored = ScoredResults.of(read_coco(save(content)), results, 'results')
    cells = analyze(scored.matches()[kind], scored.scores[kind], 0).confusions
    on_objects = [cell for cell in cells if cell.outcome in ('correct', 'wrong_class')]
    assert {(cell.labelled, cell.detected): cell.count for cell in on_objects} == expected != {}


def test_a_class_scores_the_same_whether_or_not_the_labels_list_it():
    objects = [(A, box(0)), (A, box(100))]
    found = [(A, box(0), 0.9), (B, box(100), 0.8), (A, box(100), 0.3)]
    found += [(B, box(x), 0.5) for x in (200, 300, 400)]
    reports = []
    for names in (('a', 'b'), ('a',)):
        content, results = coco_case(objects, found, names)
        named = [dict(r, category_name='ab'[r['category_id'] - 1]) for r in results]
        assert mmevit.evaluate(save(content), named, report='r.html')['bbox_mAP'] == 1
        reports.append(json.loads(Path('r.json').read_text()))
    assert reports[0]['splits'] == reports[1]['splits']
    assert reports[1]['score_thr'] == pytest.approx(0.85)  # without b, it would be under 0.3


def test_the_gain_of_the_misses_is_what_finding_the_counted_ones_adds():
    objects = [(A, box(50 * i)) for i in range(10)]
    found = [(A, box(0), 0.9), (A, box(600), 0.8)] + [(A, box(50 * i), 0.1) for i in range(1, 6)]
    analysis = analysis_of(objects, found, 0.5)
    corrected = analysis_of(objects, found[:2] + [(A, box(50 * i), 1.0) for i in range(1, 10)], 0.5)
    gain = corrected.scores['mAP_50'] - analysis.scores['mAP_50']
    assert (analysis.mistakes['missed'], analysis.lost_ap50['missed']) == (9, pytest.approx(gain))


def test_only_a_confident_detection_away_from_every_label_is_likely_unlabelled():
    found = [(A, box(0), 0.8), (A, box(100), 0.9), (A, box(200), 0.7), (B, box(16), 0.9)]
    analysis = analysis_of([(A, box(0))], found)
    assert (analysis.mistakes['background'], analysis.likely_unlabelled) == (3, 1)


def test_the_interval_is_wilson_s_at_least_and_wider_where_mistakes_cluster():
    def recall_interval(is_found):
        objects = [(A, box(50 * (i % 10)), i // 10) for i in range(100)]
        found = [
            (A, where, 0.9, image) for i, (_, where, image) in enumerate(objects) if is_found(i)
        ]
        return analysis_of(objects, found).recall_interval

    assert recall_interval(lambda i: i % 2) == pytest.approx((0.4038, 0.5962), abs=1e-4)
    assert recall_interval(lambda i: True) == pytest.approx((0.9630, 1), abs=1e-4)
    # Five whole images of ten: the binomial's quantiles.
    assert recall_interval(lambda i: i < 50) == pytest.approx((0.2, 0.8), abs=0.01)
