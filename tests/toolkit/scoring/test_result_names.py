"""`eval` on labels that have no ids of their own, with results that name their images."""

import json
import os
from pathlib import Path

import pytest
from PIL import Image

import mmevit
from mmevit import InputError

BOXES = dict(train=[0, 0, 32, 32], val=[32, 32, 32, 32], test=[0, 32, 32, 32])


@pytest.fixture(autouse=True)
def namesakes(isolated):
    """Each split has a 0.png, with its nut in another corner."""
    for split, (x, y, *_) in BOXES.items():
        for folder in ('images', 'labels'):
            os.makedirs(f'set/{split}/{folder}')
        Image.new('RGB', (64, 64), x + 2 * y).save(f'set/{split}/images/0.png')
        Path(f'set/{split}/labels/0.txt').write_text(f'1 {x / 64 + 0.25} {y / 64 + 0.25} .5 .5')
    folders = ''.join(f'{split}: {split}/images\n' for split in BOXES)
    Path('set/data.yaml').write_text(folders + 'names: [bolt, nut]')


def result(split, **changes):
    names = dict(file_name=f'set/{split}/images/0.png', category_name='Nut')
    return dict(names, image_id=77, category_id=1, bbox=BOXES[split], score=0.9) | changes


@pytest.mark.parametrize('root', ['set', '/another/machine/copy', r'D:\copy'])
def test_each_split_is_scored_on_its_own_images(cli, root):
    results = [result(split, file_name=f'{root}/{split}/images/0.png') for split in BOXES]
    results[2]['bbox'] = BOXES['train']
    assert mmevit.evaluate('set', results)['bbox_mAP_per_class'] == dict(bolt=None, nut=1)
    assert mmevit.evaluate('set', results, split='test')['bbox_mAP'] == 0
    Path('r.json').write_text(json.dumps([*results, result('train', category_name='washer')]))
    if root == 'set':
        said = cli('eval', 'set', 'r.json', '--split', 'train')
        assert '2 other images' in said
        assert 'lack 1 of the detected classes: washer' in said
        assert '100.0' in said


def test_a_namesake_outside_the_set_is_left_out():
    Path('set/val/images/0.png').rename('set/val/images/1.png')
    Path('set/val/labels/0.txt').rename('set/val/labels/1.txt')
    near = result('val', file_name='val/images/1.png')
    far = result('train', file_name='unlabelled/1.png', score=1)
    assert mmevit.evaluate('set', [far, near])['bbox_mAP'] == 1
    with pytest.raises(InputError, match=r'could be any of a/1\.png, b/1\.png'):
        mmevit.evaluate('set', [dict(near, file_name=f'{folder}/1.png') for folder in 'ab'])


@pytest.mark.parametrize(
    ('given', 'message'),
    [
        (result('val', file_name='0.png'), '0.png could be any of'),
        (result('train'), 'None of the images'),
        (result('val', category_name='washer'), 'None of the classes'),
    ],
)
def test_results_that_cannot_be_placed_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        mmevit.evaluate('set', [given])


def test_bare_ids_are_refused_and_those_of_ultralytics_read(cli):
    cli('convert', 'set', '--split', 'val', '--out', 'val.json')
    (label,) = json.loads(Path('val.json').read_text())['annotations']
    Path('r.json').write_text(json.dumps([dict(label, score=1)]))
    assert 'no ids of its own' in cli('eval', 'set', 'r.json', status=1)
    (image,) = json.loads(Path('val.json').read_text())['images']
    named = dict(label, score=1, image_id='stem', file_name=image['file_name'])
    Path('r.json').write_text(json.dumps([named]))
    cli('eval', 'set', 'r.json', '--json', 's.json')
    assert json.loads(Path('s.json').read_text())['bbox_mAP'] == 1
