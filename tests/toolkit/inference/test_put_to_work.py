"""Scoring a model in one command, and its detections as labels and as a table."""

import csv
import json
import shutil
import tracemalloc
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from mmdet.apis import DetInferencer
from pycocotools import mask as coco_mask

import mmevit
from mmevit.checkpoints.files import load_from_local
from mmevit.coco.masks import to_rle
from mmevit.compat.singletons import separate_singletons
from mmevit.toolkit.datasets.reading import read_dataset


@pytest.fixture
def images(shapes):
    return shapes / 'val2017'


def test_a_model_is_scored_on_any_format_as_under_its_config(cli, trained, shapes):
    config, checkpoint = trained()
    expected = mmevit.test(config, checkpoint, data_root=shapes)['coco/bbox_mAP']
    cli('convert', shapes, '--to', 'yolo', '--out', 'yolo')
    assert expected > 0.3
    assert mmevit.load(checkpoint).evaluate('yolo')['bbox_mAP'] == pytest.approx(expected, abs=0.01)
    assert mmevit.test(checkpoint, 'yolo', split='train')['bbox_mAP'] < expected / 2
    assert mmevit.test(checkpoint, 'yolo', max_dets=1)['bbox_mAP'] < expected - 0.1

    said = cli('test', checkpoint, shapes, '--report', 'r.html')
    assert f'{100 * expected:.1f}' in said
    figures = json.loads(Path('r.json').read_text())
    assert (figures['model']['detector'], figures['main_split']) == ('RetinaNet', 'val')


def test_a_flag_of_the_other_form_is_refused(cli, trained, shapes):
    config, checkpoint = trained()
    assert 'test CONFIG CHECKPOINT' in cli('test', checkpoint, shapes, '--tta', status=1)
    assert 'test MODEL DATA' in cli('test', config, checkpoint, '--report', 'r.html', status=1)


def test_scoring_memory_does_not_follow_images_times_classes():
    def peak(classes):
        boxes = [dict(image_id=i, category_id=i % classes, bbox=[0, 0, 9, 9]) for i in range(300)]
        images = [dict(id=i, file_name=f'{i}.png', width=64, height=64) for i in range(300)]
        categories = [dict(id=i, name=f'c{i}') for i in range(classes)]
        Path('a.json').write_text(
            json.dumps(dict(images=images, categories=categories, annotations=boxes))
        )
        tracemalloc.start()
        assert mmevit.evaluate('a.json', [box | dict(score=0.9) for box in boxes])['bbox_mAP'] == 1
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(100) < peak(2) + 100 * 60_000  # each class's own curves


@pytest.mark.parametrize('format', ['coco', 'yolo', 'voc', 'labelme', 'label-studio'])
@pytest.mark.parametrize('detector', ['retinanet', 'mask_rcnn'])
def test_prelabels_read_back_as_what_passed_the_threshold(cli, trained, images, detector, format):
    checkpoint = trained(detector)[1]
    command = ['predict', checkpoint, images, '--format', format, '--out', 'set']
    cli(*command, '--score-thr', 0.6)
    data, model = read_dataset('set'), mmevit.load(checkpoint)
    split = data.split()
    assert len(split.labels.images) == 5
    assert len(split.labels.annotations) >= 5
    for key, objects in split.labels.by_image().items():
        found = model(images / Path(split.labels.images[key]['file_name']).name, score_thr=0.6)
        assert [split.labels.class_of(each) for each in objects] == found.names.tolist()
        for row, each in enumerate(objects):
            if detector == 'mask_rcnn' and format != 'voc':
                polygon = to_rle(each['segmentation'], (128, 128))
                assert coco_mask.iou([polygon], [found.rles[row]], [0]) > 0.88
            else:
                assert each['bbox'] == pytest.approx(found.coco_fields(row)['bbox'], abs=1)
    assert set(data.for_training().splits) == {'train', 'val'}
    assert 'may hold corrected labels' in cli(*command, status=1)


def test_label_studio_gets_percentages_and_an_interface(cli, trained, images):
    shutil.copy(images / 'val_0002.jpg', 'a #1&.jpg')
    cli('predict', trained()[1], 'a #1&.jpg', '--format', 'label-studio', '--out', 'set')
    (task,) = json.loads(Path('set/tasks.json').read_text())
    assert Path(
        'set', unquote(task['data']['image'].removeprefix('/data/local-files/?d='))
    ).is_file()
    assert '#' not in task['data']['image']
    best, region = mmevit.load(trained()[1])('a #1&.jpg')[0], task['predictions'][0]['result'][0]
    percentages = [region['value'][key] for key in ('x', 'y', 'width', 'height')]
    assert np.multiply(percentages, 1.28) == pytest.approx(best.coco_fields(0)['bbox'], abs=0.01)
    tool = ElementTree.parse('set/interface.xml').find('RectangleLabels')
    assert (tool.get('name'), tool.get('toName')) == (region['from_name'], region['to_name'])
    assert region['value']['rectanglelabels'][0] in [label.get('value') for label in tool]


def test_text_in_the_table_stays_text(cli, trained, images):
    stored = load_from_local(str(trained()[1]))
    stored['meta']['dataset_meta']['classes'] = ('=1+1', '@a', '-b', '+é,"c"')
    torch.save(stored, 'm.pth')
    shutil.copy(images / 'val_0002.jpg', '=x.jpg')
    cli('predict', 'm.pth', '=x.jpg', '--format', 'csv', '--out', 'o')
    with open('o/results.csv', encoding='utf-8-sig', newline='') as file:
        rows = list(csv.DictReader(file))
    found = mmevit.load('m.pth')('=x.jpg', score_thr=0.5)
    assert [row['class'] for row in rows] == [f"'{name}" for name in found.names] != []
    assert {row['file'] for row in rows} == {"'=x.jpg"}
    assert [float(row['x2']) for row in rows] == pytest.approx(found.boxes[:, 2], abs=0.06)


def test_predict_passes_its_choices_on(cli, trained, images):
    cli('predict', trained()[1], images, '--out', 'o', '--classes', 'star', '--max-dets', 1)
    results = json.loads(Path('o/results.json').read_text())
    assert {result['category_name'] for result in results} == {'star'}
    assert len({result['image_id'] for result in results}) == len(results)


def test_publish_never_overwrites_labels(cli, trained, shapes):
    shutil.copy(shapes / 'annotations/instances_val2017.json', 'a.json')
    before = Path('a.json').read_bytes()
    cli('publish', trained()[1], '--out', 'a.json', '--score-thr', 0.5, status=1)
    assert Path('a.json').read_bytes() == before


@pytest.mark.compiled
@pytest.mark.parametrize('detector', ['retinanet', 'mask_rcnn'])
def test_mmdet_s_inferencer_opens_a_published_model(cli, trained, images, detector):
    cli('publish', trained(detector)[1], '--out', 'm.pth', '--score-thr', 0.5)
    path = str(images / 'val_0001.jpg')
    with separate_singletons():
        output = DetInferencer(weights='m.pth', device='cpu')(path, out_dir='seen')
    (theirs,), ours = output['predictions'], mmevit.load('m.pth')(path, score_thr=0)
    assert theirs['labels'] == ours.labels.tolist() != []
    np.testing.assert_allclose(theirs['bboxes'], ours.boxes, atol=0.01)
    assert Path('seen/vis/val_0001.jpg').is_file()


def test_a_model_of_one_channel_is_published(cli, trained, shapes):
    stored = load_from_local(str(trained()[1]))
    stem = stored['state_dict']['backbone.stem.conv1.weight']
    stored['state_dict']['backbone.stem.conv1.weight'] = stem.sum(1, keepdim=True)
    stored['meta']['mmevit']['architecture']['in_channels'] = 1
    torch.save(stored, 'gray.pth')
    Path('gray.py').write_text(
        trained()[0].read_text()
        + "model['backbone'].update(in_channels=1)\n"
        + "model['data_preprocessor'] = dict(mean=[116.0], std=[57.0], bgr_to_rgb=False)\n"
    )
    cli('publish', 'gray.pth', '--config', 'gray.py', '--annotations', shapes, '--out', 'm.pth')
    assert mmevit.load('m.pth').channels == 1
