"""What a program does with a result, and how it chooses what is found."""

import io
import json
import sys
from itertools import count, islice
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

import mmevit
from mmevit import InputError
from mmevit.coco.masks import as_text
from mmevit.toolkit.inference.results import Detections
from mmevit.utils.boxes import iou


def detections(boxes, names, size=(80, 60)):
    image = np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8)
    masks = np.zeros((*size[::-1], len(boxes)), np.uint8, order='F')
    for i, (x1, y1, x2, y2) in enumerate(boxes):
        masks[y1:y2, x1:x2, i] = 1
    labels = np.unique(names, return_inverse=True)[1]
    rles = [as_text(rle) for rle in coco_mask.encode(masks)]
    scores = np.linspace(0.9, 0.5, len(boxes))
    return Detections(image, scores, labels, np.array(names), np.array(boxes, float), rles)


@pytest.fixture
def found():
    return detections([(2, 3, 20, 13), (30, 30, 40, 50), (50, 5, 70, 25)], ['cat', 'dog', 'cat'])


@pytest.fixture
def model(trained):
    return mmevit.load(trained()[1])


@pytest.fixture
def image(shapes):
    return shapes / 'val2017/val_0002.jpg'


def test_indexing_keeps_the_columns_together(found):
    for index in (found.names == 'cat', slice(None, None, 2), [0, 2]):
        cats = found[index]
        assert (cats.counts(), cats.boxes[:, 0].tolist()) == ({'cat': 2}, [2, 50])
        assert cats.masks.sum((1, 2)).tolist() == [180, 400]
    assert [one.names.tolist() for one in found] == [['cat'], ['dog'], ['cat']]
    assert found[::-1].above(0.6).names.tolist() == ['dog', 'cat']
    assert found[found.scores > 1].masks.shape == (0, 60, 80)


def test_it_shows_and_converts_itself(found):
    assert repr(found) == 'Detections(2 cat, 1 dog, in 80x60)'
    assert repr(found[:0]) == 'Detections(nothing, in 80x60)'
    assert Image.open(io.BytesIO(found._repr_jpeg_())).size == (512, 384)
    assert np.array_equal(found.crops()[1], found.picture[30:50, 30:40])
    assert sorted(found.polygons[0].tolist()) == [[2, 3], [2, 13], [20, 3], [20, 13]]
    plain = json.loads(json.dumps(found.to_dict()))
    assert (plain['names'], plain['boxes'][1]) == (['cat', 'dog', 'cat'], [30, 30, 40, 50])


def test_to_supervision(found, monkeypatch):
    monkeypatch.setitem(sys.modules, 'supervision', SimpleNamespace(Detections=SimpleNamespace))
    theirs = found.to_supervision()
    assert (theirs.xyxy.shape, theirs.mask.shape) == ((3, 4), (3, 60, 80))
    assert (theirs.class_id.tolist(), theirs.data['class_name'][1]) == ([0, 1, 0], 'dog')
    monkeypatch.setitem(sys.modules, 'supervision', None)
    with pytest.raises(InputError, match='pip install supervision'):
        found.to_supervision()


def test_captions_leave_a_crowded_image_visible():
    boxes = [(x, y, x + 28, y + 28) for x in range(0, 600, 30) for y in range(0, 450, 30)]
    crowd = detections(boxes, ['a long class name'] * len(boxes), (600, 450))
    crowd = Detections(crowd.picture, crowd.scores, crowd.labels, crowd.names, crowd.boxes, None)
    unchanged = (np.asarray(crowd.draw()) == crowd.picture).all(2)
    outlines = 300 * (29**2 - 25**2) / (600 * 450)
    assert 0.01 < 1 - unchanged.mean() - outlines < 0.07


def test_agnostic_nms_leaves_one_class_on_an_object(model, image):
    def overlaps(found):
        return int((np.triu(iou(found.boxes, found.boxes), 1) > 0.5).sum())

    everything = model(image, score_thr=0, max_dets=60)
    agnostic = model(image, score_thr=0, max_dets=60, agnostic_nms=True)
    assert overlaps(everything) > overlaps(agnostic) == 0
    assert agnostic.boxes[0].tolist() == everything.boxes[0].tolist()


def test_choices_hold_for_one_call(model, image):
    plain = model(image, score_thr=0)
    name = str(plain.names[0])
    chosen = model(image, score_thr=0, classes=[name.upper()])
    own = plain.boxes[plain.names == name].tolist()
    assert chosen.boxes.tolist()[: len(own)] == own
    assert len(chosen) > len(own) and set(chosen.names) == {name}  # the others crowd none out
    assert model(image, score_thr=0, max_dets=2).scores.tolist() == plain.scores[:2].tolist()
    assert len(model(image, score_thr=0, max_dets=12)) == 12 > len(plain)
    assert len(model(image, iou_thr=1)) > len(model(image, iou_thr=0.1)) > 0
    assert model(image, score_thr=0, size=(96, 96)).scores.tolist() != plain.scores.tolist()
    assert model(image, score_thr=0).scores.tolist() == plain.scores.tolist()


def test_choices_reach_the_second_stage(trained, image):
    model = mmevit.load(trained('mask_rcnn')[1])
    assert len(model(image, iou_thr=1)) > len(model(image, iou_thr=0.1)) > 0


@pytest.mark.parametrize(
    ('choices', 'message'),
    [
        (dict(classes=['dog']), "no class 'dog'.*circle"),
        (dict(iou_thr=50), 'from 0 to 1'),
        (dict(max_dets=0), 'positive'),
        (dict(size=64), '2 positive integers'),
    ],
)
def test_a_bad_choice_is_refused_at_once(model, choices, message):
    with pytest.raises(InputError, match=message):
        model.stream([], **choices)


def test_a_stream_takes_a_folder_or_frames_without_end(model, image):
    results = list(model.stream(image.parent))
    assert [result.path for result in results] == sorted(map(str, image.parent.iterdir()))
    assert results[1].scores == pytest.approx(model(image).scores)
    taken = count()
    camera = (results[1].picture for _ in taken)
    assert [len(result) for result in islice(model.stream(camera), 3)] == [len(results[1])] * 3
    assert next(taken) == 3
