"""VOC, YOLO, labelme and PNG masks: real files against their counts, and small written ones."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

import mmevit
from mmevit import InputError
from mmevit.coco.notes import Repair
from mmevit.config.loading import load_config
from mmevit.toolkit.datasets.notes import Caution, Skip
from mmevit.toolkit.datasets.reading import read_dataset
from mmevit.toolkit.datasets.summary import Reason
from tests.coco.coco_cases import RESPELLINGS, clean, plain_pycocotools, save
from tests.toolkit.datasets.examples import (
    BOX,
    ROW,
    coco_text,
    labelme_text,
    notes,
    objects,
    skipped,
    voc_text,
    whole,
    write,
    write_image,
)

RUSSIAN = ('Кесадилья с курицей', 'Поднос', 'Салфетки', 'Тарелка')  # noqa: RUF001
SHAPES = dict.fromkeys(('bottle', 'chair', 'circle', 'octagon', 'polygon', 'sofa'), 1)
REAL = {
    'voc_1': (2, dict(chair=1, dog=1, person=1)),
    'voc_3': (3, dict(cellbody=6)),
    'voc_4': (3, dict.fromkeys(RUSSIAN, 3)),
    'voc_6': (3, 12),  # of 16, two are flat and two repeat another
    'yolo_1': (6, dict(cone=6, cube=6)),
    'yolo_2': (4, dict(rectangle=1, strawberry=17)),
    'yolo_3': (4, dict(air=2, bird=4)),
    'yolo_5': (4, dict(book=92)),
    'labelme_1': (3, dict(SHAPES, person=6, rectangle=2)),  # the groups joined
    'labelme_3': (4, 18),
    'labelme_5': (3, {'不导电': 3, '角位漏底': 3}),
    'masks_1': (1, dict(chair=1, dog=1)),
    'masks_2': (2, None),
}


@pytest.mark.parametrize('name', REAL)
def test_real_files_give_their_counts_however_they_are_saved(cli, shared, name):
    shutil.copytree(shared / 'label_formats' / name, 'set', copy_function=shutil.copyfile)
    for folder in (Path('set'), *filter(Path.is_dir, Path('set').rglob('*'))):
        folder.chmod(0o755)
    for row in Path('set/images.txt').read_text().splitlines():
        file, *size = row.replace('?', '640').split('\t')
        write_image(f'set/{file}', tuple(map(int, size)))
    cli('convert', 'set', '--out', 'a.json')
    coco, (images, expected) = COCO('a.json'), REAL[name]
    counts = {c['name']: n for i, c in coco.cats.items() if (n := len(coco.getAnnIds(catIds=i)))}
    assert len(coco.imgs) == images
    if expected is None:  # an object for each color but black
        masks = Path('set/SegmentationObject').iterdir()
        expected = dict(tool=sum(len(Image.open(mask).getcolors()) - 1 for mask in masks))
    assert expected in (counts, sum(counts.values()))
    results = [a | {'score': 1} for a in coco.anns.values()]
    assert plain_pycocotools('a.json', results, 'bbox')[0] == pytest.approx(1)

    for file in [path for path in Path('set').rglob('*.*') if path.is_file()]:
        if file.suffix in ('.xml', '.txt', '.json', '.yaml', '.names'):
            text = '\r\n'.join(file.read_text().splitlines()) + '\r\n\r\n'
            file.write_bytes(text.encode('utf-8-sig'))
            file.rename(file.with_suffix(file.suffix.upper()))
    cli('convert', 'set', '--out', 'b.json')
    assert Path('b.json').read_text() == Path('a.json').read_text()


def test_the_splits_of_bccd_are_its_coco_files(cli, shared):
    root = shared / 'data/bccd'
    assert read_dataset(root).layout.format == 'voc'
    for part in ('Annotations', 'JPEGImages'):
        os.symlink(root / part, part)
    shutil.copytree(root / 'ImageSets', 'ImageSets')
    lists = ['--train', 'ImageSets/Main/train.txt', '--val', 'ImageSets/Main/val.txt']
    printed = cli('new-config', *lists, '--epochs', 1, '--out', 'cells.py')
    assert 'shapes with no area (1)' in printed
    assert load_config('cells.py').metainfo.classes == ('Platelets', 'RBC', 'WBC')
    for split in ('train', 'val'):
        ours, theirs = (
            sorted((Path(file).name, name, box) for file, name, box in objects(str(path)))
            for path in (f'cells.{split}.json', root / f'coco/instances_{split}.json')
        )
        assert ours == theirs


VOC = """<annotation><filename>old.jpg</filename><size><width>100</width><height>50</height></size>
<object><name> cat </name><difficult>{}</difficult>
<bndbox><xmin>{}</xmin><ymin>11</ymin><xmax>30</xmax><ymax>40</ymax></bndbox></object></annotation>
"""


@pytest.mark.parametrize(
    ('other', 'box'), [(1, [20, 10, 10, 30]), (0, [21, 11, 9, 29]), (1.5, [21, 11, 9, 29])]
)
def test_voc_counts_from_1_only_if_every_corner_can(other, box):
    for name, left in (('a', 21), ('b', other)):
        write_image(f'd/JPEGImages/{name}.jpg')
        write(f'd/Annotations/{name}.xml', VOC.format(int(name == 'b'), left))
    write('d/ImageSets/Main/train.txt', 'a\n')
    assert objects('d/ImageSets/Main/train.txt') == [('JPEGImages/a.jpg', 'cat', box)]
    assert [a['iscrowd'] for a in whole('d/Annotations').annotations] == [0, 1]


@pytest.fixture
def yolo():
    for split in ('train', 'val'):
        write_image(f'd/images/{split}/a.jpg')
    write_image('d/images/train/empty.png')
    write('d/labels/val/a.txt', '0 0.1 0.2 0.5 0.2 0.5 0.8')
    write('d/data.yaml', 'names:\n  0: no\n  1: 01\n')
    return lambda row: write('d/labels/train/a.txt', row)


@pytest.mark.parametrize(
    'row',
    [
        '1 0.5 0.5 0.2 0.4',
        '\n1\t.5\t.5\t.2\t.4 \r\n\r\n',
        '1,0.5,0.5,0.2,0.4',
        '1, 0.5, 0.5, 0.2, 0.4',
        '1 0,5 0,5 0,2 0,4',
        '1.0 5e-1 5E-1 0.2 0.4',
    ],
)
def test_yolo_rows_as_people_write_them(yolo, row):
    yolo(row)
    box, polygon = [40, 15, 20, 20], [10, 10, 40, 30]
    expected = [('images/train/a.jpg', '01', box), ('images/val/a.jpg', 'no', polygon)]
    assert objects('d') == objects('d/data.yaml') == expected
    assert objects('d/labels/train') == expected[:1]
    assert len(whole('d/labels/train').images) == 2  # with the background
    write('d/val.txt', './images/val/a.jpg')
    assert objects('d/val.txt') == expected[1:]
    write('d/val.txt', 'images/val/a.jpg\nimages/val/gone.jpg')
    with pytest.raises(InputError, match=r'gone\.jpg'):
        objects('d/val.txt')


@pytest.mark.parametrize(
    ('fault', 'message'),
    [
        (lambda yolo: yolo('2 0.5 0.5 0.2 0.4'), 'class 2, but 2 are named'),
        (lambda yolo: yolo('1 50 25 20 20'), 'from 0 to 1'),
        (lambda yolo: yolo('1 0.5 0.5 0.2 0.4 0.9'), 'no score'),
        (lambda yolo: yolo('cat 0.5 0.5 0.2 0.4'), "'cat' in its row"),
        (lambda _: shutil.rmtree('d/images'), 'has no image'),
        (lambda _: write('d/data.yaml', 'names:\n  0: a\n  1: #1'), 'Put quotes'),
        (lambda _: write('d/data.yaml', 'nc: 3\nnames: [a, b]'), 'nc: 3, but 2 names'),
        (lambda _: write('d/data.yaml', 'kpt_shape: [2, 2]\nnames: [a, b]'), 'kpt_shape in'),
        (lambda _: write_image('d/images/val/a.png'), 'could be for any of'),
        (lambda _: os.remove('d/data.yaml'), 'Add classes.txt'),
        (lambda _: write('d/classes.txt', 'a\nb'), 'name different classes'),
        (lambda _: write('d/data.yaml', 'names: [a'), 'not valid YAML'),
        (lambda _: write('d/data.yaml', 'names: !!python/object/apply:os.mkdir [[ran]]'), 'a list'),
        (lambda _: write('d/a.xml', VOC.format(0, 5)), 'several formats: voc .* and yolo'),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(yolo, fault, message):
    yolo('1 0.5 0.5 0.2 0.4')
    fault(yolo)
    with pytest.raises(InputError, match=message):
        whole('d')


def test_a_label_file_with_no_image_is_skipped(yolo):
    yolo(ROW)
    os.remove('d/images/val/a.jpg')
    assert objects('d') == [('images/train/a.jpg', 'no', BOX)]
    assert skipped('d') == {'labels/val/a.txt': Reason.NO_IMAGE}


@pytest.mark.parametrize(
    ('points', 'declared'),
    [
        ('.45 .4 .55 .6', 'kpt_shape: [2, 2]'),
        ('.45 .4 1 .55 .6 0', 'kpt_shape: [2, 3]'),
        ('.45 .4 2 0 0 0', ''),
        ('.45 .4 1', ''),
    ],
)
def test_a_pose_gives_its_box(points, declared):
    write_image('d/a.png'), write('d/a.txt', f'{ROW.strip()} {points}')
    write('d/data.yaml', f'names: [a]\n{declared}')
    assert objects('d') == [('a.png', 'a', BOX)]
    assert notes('d') == {Skip.KEY_POINTS: 1}


def test_polygons_that_may_be_poses_are_named():
    write_image('d/a.png'), write('d/classes.txt', 'a')
    write('d/a.txt', f'{ROW.strip()} .45 .4 .55 .6')
    assert Caution.LIKE_KEY_POINTS in notes('d')
    write('d/a.txt', '0 .1 .1 .3 .1 .3 .6 .1 .6')
    assert not notes('d')


TWICE = [('a', BOX), ('a', BOX), ('b', BOX)]


@pytest.mark.parametrize(
    ('file', 'text'),
    [
        ('a.txt', ROW + '0 .50 .5 .2 .4\n1' + ROW[1:]),
        ('a.xml', voc_text(TWICE)),
        ('a.json', labelme_text('a.png', TWICE)),
    ],
)
def test_a_repeated_object_counts_once(file, text):
    write_image('d/a.png'), write(f'd/{file}', text), write('d/classes.txt', 'a\nb')
    assert objects('d') == [('a.png', 'a', BOX), ('a.png', 'b', BOX)]
    assert notes('d')[Skip.REPEATED] == 1


def test_a_coco_file_keeps_its_repeated_objects_as_pycocotools_does():
    write_image('a.png'), write('a.json', coco_text({'a.png': TWICE}, ('a', 'b')))
    assert len(objects('a.json')) == 3 and notes('a.json') == {Caution.REPEATED: 1}


@pytest.mark.parametrize(
    ('degrees', 'box'),
    [(90, [45, 5, 10, 40]), (180, [30, 20, 40, 10]), (-30, [30.18, 10.67, 39.64, 28.66])],
)
def test_a_rotated_box_gives_the_box_around_it(cli, degrees, box):
    bar = [('a', [30, 20, 40, 10])]
    attribute = f'<attribute><name>rotation</name><value>{degrees}</value></attribute>'
    ro = f'<cx>50</cx><cy>25</cy><w>40</w><h>10</h><angle>{np.radians(degrees)}</angle>'
    write('coco/a.json', coco_text({'a.png': bar}, attributes=dict(rotation=degrees)))
    write('cvat/a.xml', voc_text(bar, f'<attributes>{attribute}</attributes>'))
    write('ro/a.xml', voc_text(bar, f'<robndbox>{ro}</robndbox>'))
    for folder in ('coco', 'cvat', 'ro'):
        write_image(f'{folder}/a.png')
        cli('convert', folder, '--out', f'{folder}.json')  # which must not turn it again
        assert objects(f'{folder}.json')[0][2] == pytest.approx(box, abs=0.01)
    assert (Repair.ROTATED in notes('coco')) == (degrees != 180)


def test_xml_is_data_and_has_a_size_limit(monkeypatch):
    Path('secret').write_text('dog')
    entity = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{Path("secret").absolute().as_uri()}">]>'
    write('d/a.xml', entity + VOC.format(0, 5).replace('cat', '&e;'))
    with pytest.raises(InputError, match=r'a\.xml is not XML that can be read'):
        whole('d')
    monkeypatch.setenv('MMEVIT_MAX_TEXT_MB', '0.0001')
    with pytest.raises(InputError, match='MMEVIT_MAX_TEXT_MB'):
        whole('d')


def test_labelme_shapes():
    def shape(kind, points, **more):
        return dict(label=kind, shape_type=kind, points=points, **more)

    shapes = [
        shape('rectangle', [[30, 40], [10, 5]]),
        shape('circle', [[50, 25], [53, 29]]),
        shape('polygon', [[0, 0], [9, 0], [9, 9]], group_id=0),
        shape('polygon', [[20, 20], [29, 20], [29, 29]], group_id=0),
        shape('polygon', [[1, 1], [2, 2], [3, 3]]),
        shape('point', [[5, 5]]),
    ]
    write_image('d/a.png')
    write('d/a.json', json.dumps(dict(imagePath='..\\old\\a.png', shapes=shapes)))
    assert [found[1:] for found in objects('d')] == [
        ('rectangle', [10, 5, 20, 35]),
        ('circle', [45, 20, 10, 10]),
        ('polygon', [0, 0, 29, 29]),
    ]
    assert notes('d')[Skip.NO_AREA] == 2


@pytest.mark.parametrize('dtype', [np.uint8, np.uint16])
def test_a_folder_of_instance_masks(cli, dtype):
    values = np.zeros((50, 100), dtype)
    values[5:10, 20:60], values[30:, :7] = 3, np.iinfo(dtype).max
    write_image('d/images/a.png')
    os.mkdir('d/masks')
    Image.fromarray(values).save('d/masks/a_mask.png')
    cli('convert', 'd', '--out', 'a.json')
    coco = COCO('a.json')
    for annotation, value in zip(coco.anns.values(), np.unique(values)[1:], strict=True):
        assert np.array_equal(coco.annToMask(annotation), values == value)


def painted(mode, ground, *colors):
    mask = Image.new(mode, (100, 50), ground)
    for left, color in zip((10, 60), colors, strict=True):
        mask.paste(color, (left, 8, left + 12, 20))
    return mask


def with_palette(mask, *colors, **info):
    mask.putpalette([channel for color in colors for channel in color])
    mask.info.update(info)
    return mask


BLACK, WHITE, RED, BLUE = (0, 0, 0), (255, 255, 255), (255, 0, 0), (0, 0, 255)
TWO_OBJECTS = {
    'binary': painted('L', 0, 255, 255),
    'binary of ones': painted('L', 0, 1, 1),
    'one bit': painted('1', 0, 1, 1),
    'binary in color': painted('RGB', BLACK, RED, RED),
    'binary palette': painted('L', 0, 255, 255).convert('P'),
    'quantized': painted('RGB', BLACK, RED, BLUE).quantize(4),
    'black last': with_palette(painted('P', 2, 0, 1), RED, BLUE, BLACK),
    'colored index 0': with_palette(painted('P', 0, 1, 2), BLUE, RED, BLACK),
    'clear index': with_palette(painted('P', 2, 0, 1), BLACK, RED, BLUE, transparency=2),
    'clear white': painted('RGBA', (*WHITE, 0), (*BLACK, 255), (*RED, 255)),
    'clear gray': painted('LA', (200, 0), (200, 255), (7, 255)),
    'white ground': painted('RGB', WHITE, RED, BLUE),
}


@pytest.mark.parametrize('kind', TWO_OBJECTS)
def test_the_background_of_a_mask_is_found(kind):
    write_image('d/images/a.png'), os.mkdir('d/masks')
    TWO_OBJECTS[kind].save('d/masks/a.png')
    assert sorted(box for *_, box in objects('d')) == [[10, 8, 12, 12], [60, 8, 12, 12]]


def test_among_instance_masks_one_value_in_pieces_is_one_object():
    os.makedirs('d/masks')
    for name, second in (('a', 1), ('b', 2)):
        write_image(f'd/images/{name}.png')
        painted('L', 0, 1, second).save(f'd/masks/{name}.png')
    assert [box[2] for *_, box in objects('d')] == [62, 12, 12]
    assert notes('d') == {Caution.IN_PIECES: 1}


def test_a_labelmap_class_may_start_with_a_hash():
    write_image('d/JPEGImages/a.png')
    write('d/labelmap.txt', '# label:color_rgb:parts:actions\nbackground:0,0,0::\n#1:255,0,0::')
    for folder in ('SegmentationObject', 'SegmentationClass'):
        os.mkdir(f'd/{folder}')
        painted('RGB', BLACK, RED, RED).save(f'd/{folder}/a.png')
    assert objects('d') == [('JPEGImages/a.png', '#1', [10, 8, 62, 12])]
    assert not skipped('d')


def test_a_repaired_file_scores_in_stock_pycocotools_as_here(cli):
    content = clean()
    for image in content['images']:
        write_image(image['file_name'], (image['width'], image['height']))
    for respell in RESPELLINGS.values():
        respell(content)
    content['licenses'] = [dict(id=1, name='CC BY 4.0')]
    cli('convert', save(content), '--images', '.', '--out', 'clean.json')
    written = json.loads(Path('clean.json').read_text())
    assert written['licenses'] == content['licenses']
    assert not +whole('clean.json').notes
    results = [a | {'score': 1} for a in written['annotations'][::2]]
    ours = mmevit.evaluate('clean.json', results)
    assert plain_pycocotools('clean.json', results, 'segm')[0] == pytest.approx(ours['segm_mAP'])
    assert 'exists' in cli('convert', 'labels.json', '--out', 'clean.json', status=1)
    assert 'overwrite' in cli('convert', 'labels.json', '--out', 'labels.json', '--force', status=1)
