"""A random dataset stays the same in every layout, and after conversion to every format."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from torchvision.datasets import VOCDetection

from mmevit.coco.masks import as_text, to_rle
from mmevit.toolkit.datasets.reading import read_dataset
from tests.toolkit.datasets.examples import (
    coco_text,
    labelme_text,
    skipped,
    voc_text,
    whole,
    write,
    write_image,
    yolo,
    yolo_text,
)

CLASSES = ['#1', 'no', 'crème: brûlée', 'train', 'unused']
FORMATS = ['coco', 'yolo', 'voc', 'labelme']


def random_dataset(seed):
    """By split, each image's stem and its objects."""
    rng = random.Random(seed)

    def box():
        return [rng.randint(0, 60), rng.randint(0, 25), rng.randint(2, 40), rng.randint(2, 25)]

    def scene(least):
        return sorted((rng.choice(CLASSES[:-1]), box()) for _ in range(rng.randint(least, 3)))

    stems = [
        rng.choice(['{}', 'a b {}', 'v1.{}', 'é{}', '#{}', '{} 1']).format(n) for n in range(18)
    ]
    return {
        split: {stems.pop(): scene(least=n == 0) for n in range(rng.randint(1, 6))}
        for split in ('train', 'val', 'test')[: rng.randint(2, 3)]
    }


def each_image(splits, place, label_file=None, text=None):
    for number, (split, images) in enumerate(splits.items()):
        for stem, objects in images.items():
            names = dict(split=split, day=f'day{number}', stem=stem)
            write_image(f'd/{place.format(**names)}')
            if label_file:
                write(f'd/{label_file.format(**names)}', text(stem, objects))


def as_yolo(splits, place, label_file):
    each_image(splits, place, label_file, lambda _, objects: yolo_text(objects, CLASSES))


def lists(splits, file, row):
    for number, (split, images) in enumerate(splits.items()):
        rows = '\r\n'.join(row.format(stem) for stem in images)
        write(f'd/{file.format(split=split, day=f"day{number}")}', rows)


def data_yaml(splits, place):
    places = {split: place.format(split=split, day=f'day{n}') for n, split in enumerate(splits)}
    write('d/data.yaml', json.dumps(places | dict(names=CLASSES)))


def coco_files(splits, place, file):
    each_image(splits, place)
    for split, images in splits.items():
        by_name = {f'{stem}.png': objects for stem, objects in images.items()}
        write(f'd/{file.format(split=split)}', coco_text(by_name, CLASSES))


def ultralytics_folders(splits):
    as_yolo(splits, 'images/{day}/{stem}.png', 'labels/{day}/{stem}.txt')
    data_yaml(splits, 'images/{day}')


def ultralytics_lists(splits):
    as_yolo(splits, 'images/{stem}.png', 'labels/{stem}.txt')
    lists(splits, '{day}.txt', './images/{}.png'), data_yaml(splits, '{day}.txt')


def roboflow_yolo(splits):
    as_yolo(splits, '{split}/images/{stem}.png', '{split}/labels/{stem}.txt')
    data_yaml(splits, '../{split}/images')


def darknet(splits):
    as_yolo(splits, 'obj/{stem}.png', 'obj/{stem}.txt')
    lists(splits, '{day}.txt', 'data/obj/{}.png'), write('d/obj.names', '\n'.join(CLASSES))
    rows = [f'{split.replace("val", "valid")} = data/day{n}.txt' for n, split in enumerate(splits)]
    write('d/obj.data', '\n'.join([*rows, 'names = data/obj.names']))


def yolo_folders(splits):
    as_yolo(splits, 'images/{split}/{stem}.png', 'labels/{split}/{stem}.txt')
    write('d/classes.txt', '\n'.join(CLASSES))


def image_sets(splits):
    text = lambda _, objects: voc_text(objects)  # noqa: E731
    each_image(splits, 'JPEGImages/{stem}.png', 'Annotations/{stem}.xml', text)
    lists(splits, 'ImageSets/Main/{split}.txt', '{} -1')


def roboflow_voc(splits):
    each_image(splits, '{split}/{stem}.png', '{split}/{stem}.xml', lambda _, o: voc_text(o))


def labelme_with_lists(splits):
    def text(stem, objects):
        return labelme_text(f'../shots/{stem}.png', objects)

    each_image(splits, 'shots/{stem}.png', 'json/{stem}.json', text)
    lists(splits, '{split}.txt', '{}')


def coco(splits):
    coco_files(splits, '{split}2017/{stem}.png', 'annotations/instances_{split}2017.json')


def cvat_coco(splits):
    coco_files(splits, 'images/{split}/{stem}.png', 'annotations/instances_{split}.json')


def roboflow_coco(splits):
    coco_files(splits, '{split}/{stem}.png', '{split}/_annotations.coco.json')


LAYOUTS = [ultralytics_folders, ultralytics_lists, roboflow_yolo, darknet, yolo_folders]
LAYOUTS += [image_sets, roboflow_voc, labelme_with_lists, coco, cvat_coco, roboflow_coco]


def read_back(source):
    data = read_dataset(source)
    assert not skipped(data)
    return {
        name: {
            Path(split.labels.images[key]['file_name']).stem: sorted(
                (split.labels.class_of(a), [round(value, 3) for value in a['bbox']]) for a in found
            )
            for key, found in split.labels.by_image().items()
        }
        for name, split in data.named_splits().items()
    }


@pytest.mark.parametrize('layout', LAYOUTS)
def test_every_layout_gives_the_same_splits(layout, monkeypatch, tmp_path):
    for seed in range(5):
        (tmp_path / str(seed)).mkdir()
        monkeypatch.chdir(tmp_path / str(seed))
        layout(splits := random_dataset(seed))
        assert read_back('d') == splits, seed


@pytest.mark.parametrize('seed', range(4))
def test_a_chain_of_conversions_keeps_the_dataset(cli, seed):
    coco(splits := random_dataset(seed))
    source = 'd'
    for format in random.Random(seed).sample(FORMATS, 4):
        cli('convert', source, '--to', format, '--out', format)
        source = format
        assert read_back(source) == splits
        assert list(whole(source).class_counts()) == CLASSES
    val = COCO('coco/annotations/instances_val.json')
    assert all(Path('coco/images/val', image['file_name']).exists() for image in val.imgs.values())
    assert len(val.anns) == sum(map(len, splits['val'].values()))


def test_torchvision_opens_the_voc_that_is_written(cli):
    write_image('d/p.jpg'), write('d/a.json', coco_text(['p.jpg']))
    cli('convert', 'd', '--to', 'voc', '--out', 'VOCdevkit/VOC2012')
    ((image, target),) = VOCDetection('.', image_set='train')
    (found,) = target['annotation']['object']
    assert image.size == (100, 50)
    assert found['bndbox'] == dict(xmin='41', ymin='16', xmax='60', ymax='35')


@pytest.mark.parametrize('format', ['coco', 'yolo', 'labelme'])
def test_masks_with_pieces_and_holes_survive(cli, format):
    mask = np.zeros((50, 100), np.uint8, order='F')
    mask[5:30, 10:40] = mask[35:45, 70:90] = 1
    mask[10:20, 20:30] = 0
    polygons = [[1, 1, 9, 1, 9, 9, 1, 9], [50, 20, 60, 20, 60, 30, 50, 30]]
    content = json.loads(coco_text({'p.png': [('a', [10, 5, 80, 40]), ('a', [1, 1, 59, 29])]}))
    given = [as_text(coco_mask.encode(mask)), polygons]
    for annotation, segmentation in zip(content['annotations'], given, strict=True):
        annotation['segmentation'] = segmentation
    write_image('d/p.png'), write('d/a.json', json.dumps(content))
    cli('convert', 'd', '--to', format, '--out', 'out')
    for found, before in zip(whole('out').annotations, content['annotations'], strict=True):
        rles = [to_rle(each['segmentation'], (100, 50)) for each in (found, before)]
        assert np.array_equal(*map(coco_mask.decode, rles))
        assert found['bbox'] == pytest.approx(before['bbox'], abs=1e-3)


def test_what_a_format_cannot_hold_is_named(cli):
    write_image('d/p.png')
    write('d/a.json', coco_text(['p.png'], iscrowd=1, segmentation=[[1, 1, 9, 1, 9, 9]]))
    assert 'crowds, which the format' in cli('convert', 'd', '--to', 'yolo', '--out', 'y')
    assert 'the masks of objects' in cli('convert', 'd', '--to', 'voc', '--out', 'v')
    assert [a['iscrowd'] for a in whole('v').annotations] == [1]


def test_equal_names_and_exif_orientations(cli):
    exif = Image.Exif()
    exif[274] = 6
    write_image('d/b/0.png'), write_image('d/a/0.png')
    Image.new('RGB', (100, 50)).save('d/a/0.png', exif=exif)  # labelled as it is stored
    write('d/all.json', coco_text(['a/0.png', 'b/0.png']))
    cli('convert', 'd', '--to', 'yolo', '--out', 'out')
    scene = [('a', [40, 15, 20, 20])]
    train, val = read_back('out').values()  # Ultralytics needs both
    assert (len(val), train | val) == (1, {'a_0': scene, 'b_0': scene})


def test_nothing_of_the_user_is_overwritten(cli):
    yolo('p'), write('d/classes.txt', 'a'), write('mine/notes.md', 'keep')
    command = ['convert', 'd', '--to', 'voc', '--out']
    assert 'never written to' in cli(*command, 'd/voc', status=1)
    assert 'overwrite an input' in cli(*command, '.', '--force', status=1)
    assert 'notes.md' in cli(*command, 'mine', '--force', status=1)
    cli('convert', 'd', '--to', 'yolo', '--out', 'out')
    assert 'exists' in cli(*command, 'out', status=1)
    cli(*command, 'out', '--force')
    assert read_dataset('out').layout.format == 'voc'
    assert 'add --to' in cli('convert', 'd', '--out', 'folder', status=1)
