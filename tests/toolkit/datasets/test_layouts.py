"""A dataset is read as it declares itself, and every file is used or skipped."""

import base64
import os
import shutil
from pathlib import Path

import pytest

from mmevit import InputError
from mmevit.coco.notes import Repair
from mmevit.toolkit.datasets.image_inputs import find_images
from mmevit.toolkit.datasets.notes import Caution
from mmevit.toolkit.datasets.reading import holds_labels, read_dataset
from mmevit.toolkit.datasets.summary import Reason
from tests.toolkit.datasets.examples import (
    BOX,
    ROW,
    coco_text,
    labelme_text,
    notes,
    objects,
    skipped,
    stems,
    voc,
    voc_text,
    write,
    write_image,
    yolo,
)

NAMES = '\nnames: [a]\n'


@pytest.fixture
def days():
    yolo('mon/p', 'tue/q', 'wed/r', 'thu/s')


@pytest.mark.parametrize(
    ('file', 'text'),
    [
        ('d/data.yaml', 'train: [images/mon, images/tue]\nval: images/wed\ntest: images/thu'),
        ('d/x.yml', 'train:\n- images/mon\n- images/tue/q.png\nvalidation: images/wed/\ntest: T'),
        ('d/data.yaml', 'train: [../images/mon, ../images/tue]\nval: ../images/wed\ntest: T'),
        ('d/data.yaml', 'path: .\ntrain: lists/L.txt\nval: Images\\WED\ntest: T'),
        ('d/data.yaml', 'path: C:/Users/x/d\ntrain: lists/L.txt\nval: images/wed\ntest: T'),
        ('d/data.yaml', 'train: lists/L.txt\nval: /content/d/images/wed\ntest: T'),
        ('configs/c.yaml', 'path: CWD/d\ntrain: lists/L.txt\nval: images/wed\ntest: T'),
        ('configs/c.yaml', 'path: ../d\ntrain: lists/L.txt\nval: images/wed\ntest: T'),
        ('configs/deep/c.yaml', 'path: d\ntrain: lists/L.txt\nval: images/wed\ntest: T'),
        ('configs/c.yaml', 'train: ../d/lists/L.txt\nval: CWD/d/images/wed\ntest: ../d/T'),
    ],
)
def test_data_yaml_names_the_split(days, file, text):
    write(
        'd/lists/L.txt',
        './../images/mon/p.png\r\n\r\nCWD/d/images/tue/q.png'.replace('CWD', os.getcwd()),
    )
    write(file, text.replace('CWD', os.getcwd()).replace('T', 'images/thu') + NAMES)
    for source in (file, 'd')[: 1 + file.startswith('d/')]:
        data = read_dataset(source)
        assert stems(data) == dict(train='p q', val='r', test='s')
        assert data.summary().layout.declared_by == os.path.abspath(file)
        assert not skipped(data)
        assert [box for *_, box in objects(source)] == [BOX] * 4


def test_data_yaml_wins_over_folder_names_and_other_files():
    yolo('train/p', 'val/q', 'spare/r')
    write_image('d/images/val/empty/e.png')
    write('d/data.yaml', 'train: images/val\nval: images/train' + NAMES)
    write('d/labels/val/p.txt', ROW)
    write('d/labels/val/gone.txt', 'damaged' + ROW)
    write('d/labels/val/lost.txt', ROW)
    write('d/export.json', coco_text(['p.png']))
    write('d/annotations/instances_train.json', coco_text(['p.png']))
    write('d/runs/args.yaml', 'val: true\ntrain: [')
    write('d/voc/p.xml', voc_text())
    assert stems('d') == dict(train='e q', val='p')
    assert len(objects('d')) == 2
    assert skipped('d') == {
        'images/spare/r.png': Reason.NOT_NAMED,
        'labels/spare/r.txt': Reason.NOT_NAMED,
        'labels/val/p.txt': Reason.NOT_NAMED,
        'labels/val/gone.txt': Reason.NO_IMAGE,
        'labels/val/lost.txt': Reason.NO_IMAGE,
        **dict.fromkeys(
            ['export.json', 'annotations/instances_train.json', 'voc/p.xml'], Reason.OTHER_FORMAT
        ),
    }
    assert stems(read_dataset('d', format='coco')) == dict(train='p')


def test_declared_places_that_are_missing(days):
    write('d/data.yaml', 'train: images/mon\nval: images/wed\ntest: ../test/images' + NAMES)
    data = read_dataset('d').for_training()
    assert stems(data) == dict(train='p', val='r') and notes(data) == {Caution.ABSENT: 1}
    write('d/data.yaml', 'train: images/mon\nval: images/wde' + NAMES)
    with pytest.raises(InputError, match='declares images/wde for val, which does not exist'):
        read_dataset('d').for_training()
    write('d/data.yaml', 'train: elsewhere\nval: images/wed' + NAMES)
    assert len(read_dataset('d').split().labels.images) == 1
    with pytest.raises(InputError, match='declares elsewhere for train'):
        read_dataset('d').training_split()
    write('d/data.yaml', 'train: elsewhere' + NAMES)
    with pytest.raises(InputError, match='no images were found there'):
        read_dataset('d')


def test_what_data_yaml_holds_out_is_never_for_training(days):
    write('d/settings.yaml', 'train:\n  epochs: 3' + NAMES)
    write('d/data.yaml', 'val: images/wed' + NAMES)
    with pytest.raises(InputError, match='has no train split, only val'):
        read_dataset('d').training_split()
    write('d/data.yaml', 'Day: Day.txt\nNight: Night.txt\nval: images/wed' + NAMES)
    write('d/Day.txt', 'data/images/mon/p.png'), write('d/Night.txt', 'data/images/tue/q.png')
    assert stems(read_dataset('d').for_training()) == dict(train='p q', val='r')


def test_two_data_files_are_not_guessed_between(days):
    write('d/one.yaml', 'train: images/mon\nval: images/tue' + NAMES)
    write('d/two.yaml', 'train: images/tue\nval: images/mon\nnc: 1')
    with pytest.raises(InputError, match='several data files'):
        read_dataset('d')
    assert objects('d/two.yaml')[0][1] == 'class_0'


def test_images_or_labels_that_are_not_where_ultralytics_looks(days):
    write('d/data.yaml', 'train: images/mon\nval: images/wed' + NAMES)
    expected = objects('d')
    os.rename('d/labels', 'd/txt')
    assert objects('d') == expected
    os.rename('d/txt', 'd/labels')
    os.rename('d/images', 'photos')
    assert stems(read_dataset('d', images='photos')) == dict(train='p', val='r')


@pytest.mark.parametrize(('file', 'prefix'), [('obj.data', 'data/'), ('cfg/my.data', '')])
def test_darknet(file, prefix):
    for name in 'pqr':
        write_image(f'd/obj/{name}.jpg'), write(f'd/obj/{name}.txt', ROW)
    write(f'd/{file}', f'classes= 1\ntrain = {prefix}a.txt\nvalid={prefix}b.txt\nnames = {prefix}n')
    write('d/a.txt', f'{prefix}obj/p.jpg\n{prefix}obj/q.jpg\n{prefix}obj/gone.jpg')
    write('d/b.txt', f'{prefix}obj/r.jpg'), write('d/n', '#1\n')
    for source in ('d', f'd/{file}'):
        assert stems(source) == dict(train='p q', val='r')
        assert objects(source)[0][1:] == ('#1', BOX)
        assert notes(source) == {Caution.NOT_THERE: 1}


@pytest.mark.parametrize(
    ('lists', 'expected'),
    [
        (dict(trainval='pqr', test='s'), dict(train='p q r', test='s')),
        (dict(trainval='pqr', val='r', test='s'), dict(train='p q', val='r', test='s')),
        (dict(trainval='pqr', train='p', test='s'), dict(train='p', val='q r', test='s')),
        (dict(train=['p  1', 'q -1'], val=['r\t0'], a_val=['s 1']), dict(train='p q', val='r')),
        (dict(a_train=['p 1', 'q -1'], train_val=['r -1']), dict(train='p q', val='r')),
        (dict(train=['JPEGImages/p.jpg Annotations/p.xml'], val='q'), dict(train='p', val='q')),
        (dict(Train='p', Validation='q', Night='r', all='pq'), dict(train='p', val='q', night='r')),
        (dict(test=['s 12'], README=['Made by hand']), dict(train='p q r', test='s')),
        (dict(default='pq', a_default=['p 1'], Test='r'), dict(test='r', default='p q')),
    ],
)
def test_image_sets(lists, expected):
    voc(*'pqrs', **lists)
    write('d/coco/instances_train.json', coco_text(['p.jpg']))
    write('d/ImageSets/Segmentation/train.txt', 'p\nq\nr\ns')
    assert stems('d') == expected
    left = {Path(file).stem for file in skipped('d') if file.endswith('.jpg')}
    assert left == set('pqrs') - set(' '.join(expected.values()))


def test_the_years_of_voc_are_joined():
    voc('p', 'q', root='d/VOC2007', trainval='p', test='q')
    voc('r', 's', root='d/VOC2012', train='r', val='s')
    assert stems('d') == dict(train='p r', val='s', test='q')


@pytest.mark.parametrize(
    ('labels', 'images'),
    [
        ('annotations/instances_{}.json', 'images/{}'),
        ('annotations/instances_{}2017.json', '{}2017'),
        ('{}/_annotations.coco.json', '{}'),
        ('{}.json', '{}/images'),
        ('{}/annotations/instances_default.json', '{}/images/default'),
    ],
)
def test_coco_splits_that_reuse_names(labels, images):
    for split, names in dict(Train='012', Validation='01').items():
        write(f'd/{labels.format(split)}', coco_text([f'{name}.png' for name in names]))
        for name in names:
            write_image(f'd/{images.format(split)}/{name}.png')
    write('d/captions.json', '{"annotations": []}')
    data = read_dataset('d').for_training()
    assert stems(data) == dict(train='0 1 2', val='0 1')
    assert data.splits['val'].images == os.path.abspath(f'd/{images.format("Validation")}')
    assert skipped(data) == {'captions.json': Reason.OTHER_FORMAT}
    os.remove(f'd/{images.format("Validation")}/1.png')
    with pytest.raises(InputError, match=r'Validation.*1\.png: No such file'):
        read_dataset('d').for_training()


def test_one_coco_file_is_split_by_lists_but_scored_whole():
    write('d/all.json', coco_text(['p.png', 'q.png', 'r.png']))
    for name in 'pqrs':
        write_image(f'd/im/{name}.png')
    write('d/train.txt', 'p.png'), write('d/val.txt', 'q')
    assert stems(read_dataset('d').for_training()) == dict(train='p', val='q')
    assert skipped('d') == {'im/s.png': Reason.NOT_LISTED}
    assert len(read_dataset('d/all.json').split().labels.images) == 3


@pytest.mark.parametrize(
    ('names', 'expected'),
    [
        (['bus/p', 'train/q'], dict(all='p q')),
        (['training_data/train/p', 'training_data/val/q'], dict(train='p', val='q')),
        (['day1/p', 'day2/q', 'TestSet/r'], dict(train='p q', test='r')),
        (['train/p', 'valid/q', 'spare/r'], dict(train='p', val='q', other='r')),
    ],
)
def test_folder_names_are_the_last_resort(names, expected):
    yolo(*names), write('d/classes.txt', 'a')
    assert stems('d') == expected


def test_images_of_one_name_keep_their_own_labels():
    layouts = ['{}/labels', '{}/images'], ['xml/{}', 'jpg/{}'], ['{}_txt', '{}_frames']
    for number, (labels, images) in enumerate(layouts):
        for label, clip in enumerate(['clip1', 'clip2', 'clip3']):
            for frame in '01':
                write_image(f'{number}/{images.format(clip)}/{frame}.png')
                write(f'{number}/{labels.format(clip)}/{frame}.txt', f'{label} .5 .5 .2 .2')
        write(f'{number}/classes.txt', 'clip1\nclip2\nclip3')
        # The label that loses its image must not move to the background of the same name.
        os.remove(f'{number}/{images.format("clip1")}/1.png')
        os.remove(f'{number}/{labels.format("clip2")}/1.txt')
        found = objects(str(number))
        assert len(found) == 4 and all(name in file for file, name, _ in found)
        assert skipped(str(number)) == {f'{labels.format("clip1")}/1.txt': Reason.NO_IMAGE}


def test_images_of_one_name_that_no_folder_name_tells_apart_are_refused():
    for day in ('monday', 'tuesday'):
        write_image(f'd/images/{day}/0.png')
    write('d/labels/first/0.txt', ROW), write('d/classes.txt', 'a')
    with pytest.raises(InputError, match=r'(?s)could be for any of.*labels/train/a\.txt'):
        objects('d')


def test_a_label_never_goes_to_an_image_in_another_split():
    yolo('train/p'), write_image('d/images/train/0.png'), write('d/labels/val/0.txt', ROW)
    write('d/classes.txt', 'a')
    assert skipped('d') == {'labels/val/0.txt': Reason.NO_IMAGE}


def test_links_are_followed_once():
    yolo('train/p', 'val/q', root='store')
    os.makedirs('d/images')
    write('d/data.yaml', 'train: images/train\nval: images/val' + NAMES)
    for split in ('train', 'val'):
        os.symlink(f'../../store/images/{split}', f'd/images/{split}')
    os.symlink('..', 'd/images/up'), os.symlink('images/val', 'd/latest')
    os.symlink('../../../d', 'store/images/val/back')
    assert [box for *_, box in objects('d')] == [BOX, BOX]
    assert skipped('d') == {'latest/q.png': Reason.LINKED}
    assert find_images(['d']) == ['d/images/train/p.png', 'd/images/val/q.png']


def test_labelme_goes_by_image_path():
    write_image('d/raw/shot.png'), write_image('d/b.png'), write_image('d/c.png')
    write('d/a.json', labelme_text('raw\\shot.png'))
    for copy in 'bc':
        write(f'd/{copy}.json', labelme_text('b.png'))
    write('d/logs/metrics.json', '{"loss": 2}\n{"loss": 1}\n')
    write('d/logs/settings.xml', '<settings/>')
    assert [file for file, *_ in objects('d')] == ['raw/shot.png', 'b.png', 'c.png']
    assert set(skipped('d')) == {'logs/metrics.json', 'logs/settings.xml'}
    assert objects('d/a.json') == [('raw/shot.png', 'a', BOX)]
    write('d/c.json', labelme_text('c.png')[:5])
    with pytest.raises(InputError, match=r'c\.json is not valid JSON'):
        objects('d')


def test_labelme_with_embedded_images(monkeypatch):
    monkeypatch.setenv('XDG_CACHE_HOME', os.path.abspath('cache'))
    write_image('0.png')
    content = Path('0.png').read_bytes()
    write('a/b/d/0.json', labelme_text('0.png', imageData=base64.b64encode(content).decode()))
    data = read_dataset('a/b/d')
    assert [Path(path).read_bytes() for path in data.split().paths()] == [content]
    assert notes(data)[Repair.EMBEDDED] == 1 and os.listdir('a/b/d') == ['0.json']


def test_each_folder_goes_by_its_own_class_list():
    for folder, classes in dict(a='bolt\nnut', b='nut\nbolt', c='bolt').items():
        write_image(f'd/{folder}/{folder}.png'), write(f'd/{folder}/{folder}.txt', ROW)
        write(f'd/{folder}/classes.txt', classes)
    assert [name for _, name, _ in objects('d')] == ['bolt', 'nut', 'bolt']
    write('d/data.yaml', 'train: [a, c]\nval: b\nnames: [bolt, nut]')
    assert notes('d') == {Caution.OTHER_CLASSES: 1}


def test_a_split_is_chosen_by_name(days):
    write('d/data.yaml', 'train: images/mon\nval: images/wed\ntest: images/thu' + NAMES)
    data = read_dataset('d')
    chosen = [data.split(name).labels.images for name in (None, 'Valid', 'test', 'all')]
    assert [list(images) for images in chosen] == [[3], [3], [2], [1, 2, 3]]
    with pytest.raises(InputError, match='one of: train, val, test, all'):
        data.split('dev')
    shutil.copytree('d/images', 'bare')
    assert holds_labels('d') and holds_labels('d/data.yaml') and not holds_labels('bare')


def test_a_list_beside_a_coco_file_is_refused_with_a_remedy():
    write_image('d/p.png'), write('d/all.json', coco_text(['p.png'])), write('d/val.txt', 'p.png')
    with pytest.raises(InputError, match=r'labels are in .*all\.json.*--split'):
        read_dataset('d/val.txt')
