"""Each piece of advice comes with its evidence, and stays away without it."""

from dataclasses import replace
from pathlib import Path

import pytest

from mmevit.coco.records import read_coco
from mmevit.toolkit.report.advice import Training, advise
from mmevit.toolkit.report.command import fit_command
from mmevit.toolkit.report.mistakes import analyze
from mmevit.toolkit.report.nms import rescored, stricter_nms
from mmevit.toolkit.scoring.scored_results import ScoredResults
from tests.coco.coco_cases import save
from tests.toolkit.report.cases import A, B, analysis_of, box, coco_case

OBJECTS = [(A if i % 2 else B, box(50 * (i % 10)), i // 10) for i in range(100)]


def finding(objects):
    return [(key, where, 0.9, image) for key, where, image in objects]


def advice_on(analysis, **evidence):
    return {each.topic: each.evidence for each in advise({'bbox': analysis}, **evidence)}


@pytest.fixture
def perfect():
    return analysis_of(OBJECTS, finding(OBJECTS))


def test_a_perfect_model_needs_nothing_however_few_its_labels(perfect):
    assert advice_on(perfect, training_labels=dict(a=5, b=5)) == {}


def test_the_costliest_mistake_comes_first():
    swapped = [(A + B - key, *rest) for key, *rest in OBJECTS[:30]]
    advice = advice_on(analysis_of(OBJECTS, finding(swapped + OBJECTS[35:])))
    assert list(advice) == ['wrong_class', 'missed', 'few_pictures']
    assert (advice['wrong_class']['count'], advice['missed']['count']) == (30, 5)


def test_objects_that_are_seen_under_the_threshold_ask_for_a_lower_one():
    faint = [(key, where, 0.2, image) for key, where, image in OBJECTS[:10]]
    advice = advice_on(analysis_of(OBJECTS, faint + finding(OBJECTS[12:])))
    evidence = advice['under_threshold']
    assert (evidence['count'], evidence['missed']) == (10, 12)
    assert (evidence['after'].score_thr, evidence['after'].recall) == (0.2, 0.98)


def test_a_model_that_finds_nothing_is_told_so_and_which_classes_are_rare():
    advice = advice_on(analysis_of(OBJECTS, []), training_labels=dict(a=500, b=7, unused=0))
    assert list(advice) == ['nothing_found', 'few_labels']
    assert advice['few_labels']['classes'] == {'b': 7}


def test_objects_are_small_by_the_size_of_the_input():
    objects = OBJECTS[:80] + [(key, box(where[0], 20), i) for key, where, i in OBJECTS[80:]]

    def advice(size):
        analysis = analysis_of(objects, finding(objects[:85]), input_size=size)
        return advice_on(analysis, input_size=size).get('small_objects')

    expected = dict(side=32, count=20, recall=0.25, recall_of_others=1, epochs=None, size=[960, 96])
    assert advice((640, 64)) == expected
    assert advice((1280, 128)) is None


def test_where_most_objects_are_small_the_others_are_no_measure():
    objects = OBJECTS[:10] + [(key, box(where[0], 20), i) for key, where, i in OBJECTS[10:]]
    assert advice_on(analysis_of(objects, finding(objects[::2])))['small_objects']['recall'] == 0.5


@pytest.mark.parametrize(
    ('curve', 'chosen', 'gain'),
    [
        ({3: 0.1, 6: 0.2, 9: 0.3, 12: 0.35}, 12, 0.05),
        ({3: 0.1, 6: 0.3, 9: 0.2, 12: 0.305}, 12, None),
        ({3: 0.1, 6: 0.2, 9: 0.3, 12: 0.25}, 9, None),
        ({9: 0.03, 12: 0.035}, 12, 0.005),
        ({9: 0.0, 12: 0.0}, 12, None),
        ({12: 0.3}, 12, None),
    ],
)
def test_a_curve_is_still_rising_only_if_its_end_is_well_above_the_rest(
    perfect, curve, chosen, gain
):
    advice = advice_on(perfect, training=Training(12, chosen, {}, {'bbox': curve}))
    assert advice == (
        {'still_rising': dict(gain=pytest.approx(gain), since=9, ap=curve[9], size=None, epochs=24)}
        if gain
        else {}
    )


def test_masks_that_score_below_their_boxes_are_rough(perfect):
    assert advise(dict(bbox=perfect, segm=perfect)) == []
    (advice,) = advise(dict(bbox=perfect, segm=replace(perfect, scores={'mAP_50': 0.75})))
    assert (advice.topic, advice.evidence) == ('rough_masks', dict(lost_ap50=0.25))


def test_the_count_of_rare_classes_includes_those_that_score_well():
    analysis = analysis_of(OBJECTS, finding(OBJECTS[1::2]))  # all of a, and none of b
    evidence = advice_on(analysis, training_labels=dict(a=5, c=7, d=50))['few_labels']
    assert (evidence['count'], evidence['total']) == (3, 4)
    assert evidence['classes'] == dict(b=0, c=7)


def nms_advice(objects, found):
    content, results = coco_case(objects, found)
    scored = ScoredResults.of(read_coco(save(content)), results, 'results')
    analysis = analyze(scored.matches()['bbox'], scored.scores['bbox'], 0.5)
    return advice_on(analysis, with_nms=rescored(scored, stricter_nms(None))).get('nms')


def test_agnostic_nms_is_advised_only_if_it_helps():
    swapped = [(A + B - key, where, 0.8, image) for key, where, image in OBJECTS]
    evidence = nms_advice(OBJECTS, finding(OBJECTS) + swapped)
    assert evidence['flags'] == '--agnostic-nms --iou-thr 0.5'
    assert (evidence['before']['f1'], evidence['after']['f1']) == (pytest.approx(2 / 3), 1)
    # Here F1 would rise too, but AP50 would fall, as some right classes score second.
    on_top = [(key, where, 0.95, image) for key, where, _, image in swapped[:10]]
    assert nms_advice(OBJECTS, finding(OBJECTS) + on_top + swapped[10:]) is None


def test_a_lower_iou_threshold_is_advised_for_duplicates_but_not_for_close_objects():
    objects = [(A, box(100 * i)) for i in range(6)]
    found = [(A, box(100 * i + x), 0.9 - x / 100) for i in range(6) for x in (0, 15)]
    assert nms_advice(objects, found)['flags'] == '--iou-thr 0.4'
    assert nms_advice([(key, where) for key, where, _ in found], found) is None


def test_two_pieces_of_advice_agree_on_the_next_run():
    objects = [(key, box(where[0], 20), image) for key, where, image in OBJECTS]
    analysis = analysis_of(objects, finding(objects[::2]), input_size=(640, 64))
    training = Training(4, 4, {}, {'bbox': {2: 0.1, 4: 0.2}})
    advice = advice_on(analysis, training=training, input_size=(640, 64))
    for topic in ('still_rising', 'small_objects'):
        assert (advice[topic]['size'], advice[topic]['epochs']) == ([960, 96], 8)


def test_the_next_command_keeps_the_options_but_no_absolute_path():
    arguments = dict(data=Path('my set').absolute(), out='run', time=2.5, detector='retinanet')
    arguments |= dict(light=False, pretrained='/home/someone/m.pth', split='-a', size=(64, 64))
    command = fit_command(arguments, dict(size=[96, 96], epochs=6))
    assert command.words == [
        *('mmevit', 'fit', 'my set', '--detector', 'retinanet', '--no-light'),
        *('--pretrained', 'm.pth', '--split=-a', '--size', '96', '96', '--epochs', '6'),
    ]
    assert command.shortened == ['m.pth']
    assert fit_command(dict(data='-d', time=2.5), {}).words[2:] == ['./-d', '--time', '2.5']
