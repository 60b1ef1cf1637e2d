"""Matches and the figures made of them, against pycocotools and against cases worked by hand."""

import copy
from collections import Counter

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmevit.coco.records import read_coco
from mmevit.toolkit.report.lost_ap import ap50
from mmevit.toolkit.report.mistakes import analyse
from mmevit.toolkit.scoring.matching import match
from mmevit.toolkit.scoring.scored_results import ScoredResults
from tests.coco.coco_cases import save
from tests.toolkit.report.cases import A, B, analysis_of, box, random_case


def counts_by_pycocotools(path, results, kind):
    """Correct detections, false alarms and objects not found."""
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
        correct, alarms, misses = counts(threshold)
        return 2 * correct / (2 * correct + alarms + misses)

    scores = {result['score'] for result in results}
    assert f1(matches.best_f1_threshold()) == max(map(f1, scores)) > 0
    for threshold in scores:
        analysis = analyse(matches, scored.scores[kind], threshold)
        chosen, mistakes = analysis.chosen, Counter(analysis.mistakes)
        correct, alarms, misses = counts(threshold)
        assert (chosen.correct, chosen.false_alarms) == (correct, alarms)
        assert mistakes.total() - mistakes['missed'] == alarms
        assert mistakes['wrong_class'] + mistakes['loose'] + mistakes['missed'] == misses
        assert sum(cell.count for cell in analysis.confusions) == correct + mistakes.total()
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
        labels = np.unique(matches.objects['label'])
        assert ap50(matches.detections, matches.objects, labels) == pytest.approx(expected)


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
        ([(A, box(100), 0.9), (B, box(100), 0.8)], 'duplicate', (1 + 1 / 2) / 2),
        ([(A, box(100), 0.8), (A, box(300), 0.9)], 'background', (2 / 3 + 1) / 2),
    ],
)
def test_a_mistake_counts_once_and_costs_all_that_is_lost(further, mistake, ap_before):
    objects = [(A, box(0)), (A, box(100)), (B, box(200))]
    analysis = analysis_of(objects, [(A, box(0), 0.6), (B, box(200), 0.6), *further])
    assert +Counter(analysis.mistakes) == {mistake: 1}
    assert analysis.scores['mAP_50'] == pytest.approx(ap_before)
    assert +Counter(analysis.lost_ap50) == {mistake: pytest.approx(1 - ap_before)}


def test_a_wrong_class_above_the_right_one_is_a_duplicate_once_both_are_kept():
    objects = [(A, box(0)), (B, box(100))]
    found = [(B, box(0), 0.9), (A, box(0), 0.4), (B, box(100), 0.8)]
    strict, lenient = (analysis_of(objects, found, score_thr) for score_thr in (0.5, 0.3))
    assert +Counter(strict.mistakes) == {'wrong_class': 1}
    assert +Counter(lenient.mistakes) == {'duplicate': 1}
    assert +Counter(lenient.lost_ap50) == {'duplicate': pytest.approx(0.25)}


def test_the_gain_of_the_misses_is_what_finding_the_counted_ones_adds():
    objects = [(A, box(50 * i)) for i in range(10)]
    found = [(A, box(0), 0.9), (A, box(600), 0.8)] + [(A, box(50 * i), 0.1) for i in range(1, 6)]
    analysis = analysis_of(objects, found, 0.5)
    mended = analysis_of(objects, found[:2] + [(A, box(50 * i), 1.0) for i in range(1, 10)], 0.5)
    gain = mended.scores['mAP_50'] - analysis.scores['mAP_50']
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
