"""A folder's own split, and the one drawn where it has none."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mmevit import InputError
from mmevit.toolkit.datasets.notes import Caution
from mmevit.toolkit.datasets.reading import read_dataset
from mmevit.toolkit.datasets.summary import Reason
from tests.toolkit.datasets import examples


def find_splits(data):
    return read_dataset(data).for_training()


def yolo_set(classes_by_name):
    """Images that all differ, each with one box of each of its classes."""
    for index, (name, classes) in enumerate(classes_by_name.items()):
        image, labels = Path(f'set/images/{name}.png'), Path(f'set/labels/{name}.txt')
        for path in (image, labels):
            path.parent.mkdir(parents=True, exist_ok=True)
        Image.new('L', (40, 40), index).save(image)
        labels.write_text(''.join(f'{label} .5 .5 .2 .2\n' for label in classes))
    Path('set/classes.txt').write_text('a\nb\nc\nd\n')


def stems(data='set'):
    return {
        name: {Path(image['file_name']).stem for image in split.labels.images.values()}
        for name, split in find_splits(str(data)).splits.items()
    }


def test_bccd_as_published_gives_its_official_split(shared):
    source = shared / 'data/bccd'
    shutil.copytree(source, 'clone/BCCD', ignore=shutil.ignore_patterns('coco'))
    parts = read_dataset('clone').splits
    assert list(parts) == ['train', 'val', 'test']
    for name, split in parts.items():
        official = json.loads((source / f'coco/instances_{name}.json').read_text())
        files = {Path(image['file_name']).name for image in split.labels.images.values()}
        assert files == {image['file_name'] for image in official['images']}
        boxes = sorted(list(a['bbox']) for a in split.labels.annotations)
        assert boxes == sorted(a['bbox'] for a in official['annotations'])


def test_coco_files_are_told_by_their_names(shared):
    assert {k: len(v) for k, v in stems(shared / 'data/raccoon').items()} == dict(train=138, val=60)


def test_folders_and_lists():
    yolo_set({'Train/p': [0], 'Train/q': [0], 'valid/r': [0], 'test/s': [0]})
    assert stems() == dict(train={'p', 'q'}, val={'r'}, test={'s'})
    Path('set/TRAIN.txt').write_bytes(b'images\\Train\\p.png\r\n\r\nimages/valid/r.png\r\n')
    Path('set/val.txt').write_text('q\n')
    assert stems() == dict(train={'p', 'r'}, val={'q'})
    left = ['images/test/s.png', 'labels/test/s.txt']
    assert examples.skipped('set') == dict.fromkeys(left, Reason.NOT_NAMED)


@pytest.mark.parametrize('seed', range(5))
def test_a_drawn_split_keeps_rare_classes_on_both_sides_and_copies_on_one(seed):
    names = [f'p{number}' for number in np.random.default_rng(seed).permutation(30)]
    classes = dict.fromkeys(names, (0,)) | dict.fromkeys(names[:2], (1,)) | {names[2]: (2,)}
    variants = {f'{name}_jpg.rf.{digit}': (0,) for name in names[20:] for digit in '01'}
    yolo_set(classes | variants)
    for original, copy in zip(names[4:12], names[12:20], strict=True):
        shutil.copy(f'set/images/{original}.png', f'set/images/{copy}.png')
    split = stems()
    train, val = split['train'], split['val']
    assert split == stems()
    assert not train & val and len(train | val) == 50 and 7 <= len(val) <= 14
    assert (names[0] in val) != (names[1] in val)
    assert names[2] in train
    assert [name in val for name in names[4:12]] == [name in val for name in names[12:20]]
    assert all((f'{n}_jpg.rf.0' in val) == (f'{n}_jpg.rf.1' in val) for n in names[20:])


def test_one_image_cannot_be_split():
    yolo_set({'p': [0]})
    with pytest.raises(InputError, match='too few labelled images'):
        find_splits('set')


@pytest.mark.parametrize(
    ('lists', 'expected', 'note'),
    [
        (dict(train='pqr', val='s', test='pq'), dict(train='r', val='s', test='p q'), 'HELD_OUT'),
        (dict(train='pqrs', val='s'), dict(train='p q r', val='s'), 'HELD_OUT'),
        (dict(train='pq', val='rs', test='rs'), dict(train='p q', val='r s'), 'VALIDATED'),
        (dict(train='pq', val='pqs'), dict(train='p q', val='s'), 'NOT_HELD_OUT'),
    ],
)
def test_an_image_in_two_splits_is_never_trained_on_and_scored(lists, expected, note):
    examples.voc(*'pqrs', **lists)
    data = read_dataset('d')
    assert Caution.TWO_SPLITS in examples.notes(data)
    assert examples.stems(data.for_training()) == expected
    assert list(examples.notes(data.for_training())) == [Caution[note]]
    assert ' '.join(Path(p).stem for p in data.training_split().paths()) == expected['train']


def test_a_val_that_is_all_of_train_is_drawn_anew():
    examples.voc(*'pqrst', train='pqrst', val='pqrst')
    account = find_splits('d').summary()
    assert [counts.images for counts in account.splits.values()] == [4, 1] and account.drawn == 1


def test_links_and_copies_across_splits():
    examples.voc(*'pqrst', train='pqt', val='r', test='s')
    shutil.copy('d/JPEGImages/p.jpg', 'd/JPEGImages/s.jpg')
    Path('d/JPEGImages/r.jpg').unlink()
    Path('d/JPEGImages/r.jpg').symlink_to('q.jpg')
    assert examples.stems(find_splits('d')) == dict(train='t', val='r', test='s')
    assert examples.notes(find_splits('d')) == {Caution.HELD_OUT: 1, Caution.DUPLICATES: 1}


def test_a_class_that_is_only_difficult_needs_no_training_labels():
    examples.voc('p', 'q', train='p', val='q')
    rare = examples.voc_text([('rare', examples.BOX)], '<difficult>1</difficult>')
    examples.write('d/Annotations/q.xml', examples.voc_text()[:-13] + rare.partition('</size>')[2])
    assert find_splits('d').summary().splits['val'].classes == dict(a=1, rare=1)


@pytest.mark.parametrize(
    ('split', 'classes', 'boxes', 'message'),
    [
        ('val', ('a', 'b'), [], 'val split of .* has only backgrounds'),
        ('train', ('a', 'b'), [], 'train split of .* has only backgrounds'),
        ('val', ('a', 'b'), ['b'], "val split of .* has labels of 'b'"),
        ('test', ('aa',), ['aa'], "test split of .* has labels of 'aa'"),
    ],
)
def test_check_and_fit_refuse_alike_before_any_training(cli, split, classes, boxes, message):
    for name in ('train', 'val', 'test'):
        examples.write_image(f'd/{name}/0.png')
        examples.write(f'd/{name}.json', examples.coco_text(['0.png']))
    cli('check', 'd')
    objects = {'0.png': [(name, examples.BOX) for name in boxes]}
    examples.write(f'd/{split}.json', examples.coco_text(objects, classes))
    for command in (['check', 'd'], ['fit', 'd', '--out', 'out']):
        assert re.search(message, cli(*command, status=1))
    assert not Path('out').exists()


def test_check_prints_the_account(cli):
    examples.voc(*'pqrs', train='pq', val='r')
    examples.write('d/Annotations/q.xml', examples.voc_text([]))
    rows = [' '.join(row.split()) for row in cli('check', 'd').splitlines()]
    assert rows[0] == f'Labels: Pascal VOC, declared by {Path("d/ImageSets/Main").absolute()}'
    assert rows[4:8] == ['Images 2 1', 'Backgrounds 1 0', 'Objects 1 1', 'a 1 1']
    assert '4 images found: 3 used, 1 skipped.' in rows
    assert 'Skipped: images not named by the layout (1): JPEGImages/s.jpg.' in rows
    assert '4 images found: 1 used' in cli('check', 'd', '--split', 'val')
    Path('d/JPEGImages/r.jpg').write_bytes(b'')
    assert 'r.jpg is empty' in cli('check', 'd', status=1)
