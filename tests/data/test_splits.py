"""A folder's own split, and the one drawn where it has none."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mmevit import InputError
from mmevit.data.splits import find_splits


def yolo_set(classes_by_name):
    """Pictures that all differ, each with one box of each of its classes."""
    for index, (name, classes) in enumerate(classes_by_name.items()):
        picture, labels = Path(f'set/images/{name}.png'), Path(f'set/labels/{name}.txt')
        for path in (picture, labels):
            path.parent.mkdir(parents=True, exist_ok=True)
        Image.new('L', (40, 40), index).save(picture)
        labels.write_text(''.join(f'{label} .5 .5 .2 .2\n' for label in classes))
    Path('set/classes.txt').write_text('a\nb\nc\nd\n')


def stems(data='set'):
    return {
        name: {Path(image['file_name']).stem for image in split.labels.images.values()}
        for name, split in find_splits(str(data)).parts.items()
    }


def test_bccd_as_published_gives_its_official_split(shared):
    source = shared / 'data/bccd'
    shutil.copytree(source, 'clone/BCCD', ignore=shutil.ignore_patterns('coco'))
    parts = find_splits('clone').parts
    assert list(parts) == ['train', 'val', 'test']
    for name, split in parts.items():
        official = json.loads((source / f'coco/instances_{name}.json').read_text())
        files = {Path(image['file_name']).name for image in split.labels.images.values()}
        assert files == {image['file_name'] for image in official['images']}
        boxes = sorted(list(a['bbox']) for a in split.labels.annotations)
        assert boxes == sorted(a['bbox'] for a in official['annotations'])


def test_coco_files_are_told_by_their_names(shared):
    assert {k: len(v) for k, v in stems(shared / 'data/raccoon').items()} == dict(train=140, val=60)


def test_folders_and_lists():
    yolo_set({'Train/p': [0], 'Train/q': [0], 'valid/r': [0], 'test/s': [0]})
    assert stems() == dict(train={'p', 'q'}, val={'r'}, test={'s'})
    Path('set/TRAIN.txt').write_bytes(b'images\\Train\\p.png\r\n\r\nimages/valid/r.png\r\n')
    Path('set/val.txt').write_text('q\n')
    assert stems() == dict(train={'p', 'r'}, val={'q'})
    assert '1 pictures are in none of its splits' in find_splits('set').notes[-1]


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


def test_one_picture_cannot_be_split():
    yolo_set({'p': [0]})
    with pytest.raises(InputError, match='too few labelled pictures'):
        find_splits('set')
