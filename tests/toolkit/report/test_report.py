"""The page that `eval --report` and `fit` write, read as its reader would."""

import html
import json
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import mmevit
from mmevit.config.loading import load_config
from mmevit.toolkit.datasets.notes import Caution, Remark
from mmevit.toolkit.datasets.reading import read_dataset
from mmevit.toolkit.fit.folder import FitFolder
from mmevit.toolkit.fit.job import Job
from mmevit.toolkit.fit.recipe import Recipe
from mmevit.toolkit.fit.results import conclude
from mmevit.toolkit.report.advice import Training, advise
from mmevit.toolkit.report.assembly import report_on_model, write_report
from mmevit.toolkit.report.page import TEMPLATES, of_100
from mmevit.toolkit.scoring.matching import MISTAKES
from mmevit.utils.console import percent
from tests.coco.coco_cases import save
from tests.toolkit.datasets import examples
from tests.toolkit.report.cases import A, B, analysis_of, box, coco_case, random_case


class Page(HTMLParser):
    """`tables` holds each table's rows of texts, under the id that comes last before it."""

    def __init__(self, path='report.html'):
        super().__init__()
        self.elements, self.tables, self.parts = [], {}, []
        self.last_id = self.cell = None
        self.source = Path(path).read_text(encoding='utf-8')
        self.feed(self.source)
        self.text = ' '.join(''.join(self.parts).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, attributes := dict(attributes)))
        if tag in ('section', 'h3'):
            self.last_id = attributes.get('id', self.last_id)
        elif tag == 'table':
            self.tables.setdefault(self.last_id, []).append([])
        elif tag == 'tr':
            self.tables[self.last_id][-1].append([])
        elif tag in ('td', 'th'):
            self.cell = len(self.parts)

    def handle_endtag(self, tag):
        if tag in ('td', 'th'):
            self.tables[self.last_id][-1][-1].append(''.join(self.parts[self.cell :]).strip())

    def handle_data(self, data):
        self.parts.append(data)

    def values(self, attribute, tag=None):
        return [a[attribute] for t, a in self.elements if attribute in a and tag in (None, t)]


def report(content, results, **options):
    os.makedirs('im', exist_ok=True)
    for image in content['images']:
        if not os.path.exists(path := f'im/{image["file_name"]}'):
            Image.new('RGB', (image['width'], image['height']), 'gray').save(path)
    scores = mmevit.evaluate(save(content), results, report='report.html', images='im', **options)
    return scores, Page(), json.loads(Path('report.json').read_text())


def test_a_page_counts_each_mistake_once_and_keeps_names_as_text():
    odd, file = '<script>&amp;$x^$ 猫 {{ 1 }}', '"><blink>.png'
    objects = [(A, box(x)) for x in (0, 50, 100, 150)] + [(B, box(200))]
    found = [(A, box(0), 0.8), (A, box(1), 0.7), (B, box(50), 0.7), (A, box(120, 30), 0.7)]
    found += [(B, box(200), 0.6), (B, box(400), 0.9), (A, box(150), 0.1)]
    content, results = coco_case(objects, found, (odd, 'dog'))
    content['images'][0]['file_name'] = file
    _, page, figures = report(content, results, score_thr=0.5)

    assert 'Of 100 objects it finds 40, with 80 false positives' in page.text
    assert [row[1] for row in page.tables['1-bbox-mistakes'][0][1:]] == ['1'] * 5
    pairs, matrix = page.tables['1-bbox-confusions']
    assert pairs[1:] == [[odd, 'dog', '1']]
    assert matrix == [
        ['', odd, 'dog', 'Loose', 'Missed'],
        [odd, '1', '1', '1', '1'],
        ['dog', '', '1', '', ''],
        ['Duplicate', '1', '', '', ''],
        ['Background', '', '1', '', ''],
    ]
    assert ['0.500, in use', '40.0', '33.3', '36.4', '4.00'] in page.tables['1-bbox-threshold'][0]
    assert ['0.1', '60.0', '42.9', '50.0', '4.00'] in page.tables['1-bbox-threshold'][0]
    assert f'W1 {odd} is detected as dog (0.70)' in page.text
    assert 'A lower threshold would find 1 of them' in page.text
    assert 'M50 0 90 0 90 40 50 40Z' in page.values('d')
    assert '1 detection on the background scores at least as high' in page.text
    assert figures['splits']['all']['bbox']['chosen']['recall'] == 0.4

    assert not {tag for tag, _ in page.elements} & {'script', 'blink'}
    assert page.values('aria-label', 'dialog') == [file] * 7  # the kinds, the weakest class, a crop
    assert all(source.startswith('data:image') for source in page.values('href', 'image'))
    ids = page.values('id')
    assert len(ids) == len(set(ids))
    links = page.values('href', 'a') + page.values('href', 'use')
    assert {link[1:] for link in links} | set(page.values('commandfor')) <= {*ids}
    assert os.getcwd() not in page.source + Path('report.json').read_text()


def test_the_figures_beside_a_page_never_replace_another_file(cli):
    content, results = coco_case([(A, box(0)), (B, box(50))], [(A, box(0), 0.9)])
    labels, found = save(content, 'val.json'), save(results, 'found.json')
    before = Path(labels).read_bytes()
    for _ in range(2):
        cli('eval', labels, found, '--report', 'val.html')
    assert Path(labels).read_bytes() == before
    cli('eval', labels, found, '--report', 's.html', '--json', 's.json')
    assert json.loads(Path('s.json').read_text())['bbox_mAP'] == 0.5
    assert sorted(map(str, Path().glob('*.report*'))) == ['s.report.json', 'val.report.json']
    assert 'Add --images DIR' in Page('val.html').text


def test_an_image_that_cannot_be_read_is_named_and_the_others_are_shown():
    content, results = coco_case([(A, box(0), 1), (A, box(0), 2)], [])
    os.mkdir('im')
    Path('im/1.png').touch()
    _, page, _ = report(content, results)
    assert '1.png is empty' in page.text
    assert page.values('aria-label', 'dialog') == ['2.png']


def test_more_classes_than_a_matrix_holds_are_listed():
    names = [f'c{i}' for i in range(121)]
    objects = [(i + 1, box(5 * i, 5)) for i in range(121)]
    _, page, _ = report(*coco_case(objects, [(1, box(600, 5), 0.9)], names))
    assert page.tables['1-bbox-confusions'] == [
        [['Labelled as', 'Detected as', 'Objects'], ['c120', 'c0', '1']]
    ]
    assert {row[0] for row in page.tables['1-bbox-classes'][0][1:]} == set(names)


@pytest.mark.parametrize('score_thr', [0.5, 0.9])
@pytest.mark.parametrize('mistake', MISTAKES)
def test_all_advice_has_words(mistake, score_thr):
    """Also for a mistake that costs AP, but that the threshold hides."""
    objects = [(A, box(50 * i, 20)) for i in range(6)]
    found = [(A, box(0, 20), 0.9), (A, box(1, 20), 0.6), (B, box(50, 20), 0.6)]
    found += [(A, box(112, 20), 0.6), (A, box(500), 0.6), (A, box(600), 0.95)]
    boxes = analysis_of(objects, found, score_thr, (640, 64))
    boxes = replace(boxes, lost_ap50={mistake.key: 0.123}, missed_under_threshold=5)
    boxes = replace(boxes, thresholds=[replace(boxes.chosen, correct=6)])
    masks = replace(boxes, scores={'mAP_50': 0})
    training = Training(4, 4, {}, {'bbox': {2: 0.1, 4: 0.2}})
    advice = advise(dict(bbox=boxes, segm=masks), dict(a=3), training, (640, 64))
    report = dict(model=None, next_command=None)
    words = TEMPLATES.get_template('advice.html').make_module(dict(report=report)).advice
    expected = {
        'still_rising': '8 epochs',
        mistake.key: 'cost 12.3 points',
        'rough_masks': 'cost 8.4 points',
        'small_objects': '960 \N{MULTIPLICATION SIGN} 96',
        'under_threshold': '5 are detected',
        'few_labels': '1 labelled class, 1 has under 50',
        'likely_unlabelled': '1 high-scoring detection has no label',
        'few_pictures': 'With 1 image,',
    }
    assert [each.topic for each in advice] == list(expected)
    assert all(expected[each.topic] in words(each.topic, each.evidence) for each in advice)


def test_advice_on_nms_gives_the_measured_effect():
    objects = [(A, box(50 * i)) for i in range(6)]
    found = [(A, box(50 * i + shift), 0.9 - shift / 5) for i in range(6) for shift in (0, 1)]
    _, page, _ = report(*coco_case(objects, found), score_thr=0.5)
    assert 'changes F1 from 66.7 to 100.0, AP50 from 100.0 to 100.0' in page.text


def test_the_page_shows_each_kind_and_says_what_it_leaves_out():
    """Ten classes are each outscored by two others, on images of their own. Class 11 is absent."""
    objects = [(key, box(0), key) for key in range(1, 11)] + [(1, box(0), 11), (2, box(0), 12)]
    found = [
        ((key + step - 1) % 10 + 1, box(0), 0.4 + 0.001 * key + 0.02 * step, key)
        for key in range(1, 11)
        for step in range(3)
    ]
    found += [(2, box(0), 0.41, 12), (2, box(1), 0.405, 12), (11, box(300), 0.35, 12)]
    _, page, _ = report(*coco_case(objects, found, 'abcdefghijk'), score_thr=0.3)
    assert '1 of the 11 classes has no objects here: k.' in page.text
    assert 'On 10 of the 11 objects that are found, a detection of a wrong class' in page.text
    assert 'wrong for 10 objects, in 10 pairs of classes. These are the 8 most' in page.text
    kinds = [
        'missed',
        'wrong_class',
        'wrong_class',
        'duplicate',
        'background',
        'weakest',
        'weakest',
    ]
    assert [each.split('-')[2] for each in page.values('id', 'dialog')] == kinds
    assert 'The weakest class: a' in page.text
    assert 'j is detected as b (0.45); its true positive scores 0.41' in page.text
    (drawn,) = re.findall(r'(?s)id="1-bbox-wrong_class-1-drawn".*?</g>', page.source)
    assert re.findall(r'class="mark (\w+)', drawn) == ['wrong_class', 'correct']
    recalls = [float(row[1]) for row in page.tables['1-bbox-threshold'][0][1:]]
    assert (recalls[0], recalls[-1]) == (91.7, 0)
    assert max(higher - lower for higher, lower in pairwise(recalls)) < 17  # two objects tie


def test_the_keys_of_report_json_are_the_released_ones():
    objects = [(A, box(0)), (A, box(50))]
    _, _, figures = report(*coco_case(objects, [(A, box(0), 0.9)]))
    boxes, data = figures['splits']['all']['bbox'], figures['data']
    assert {'pictures', 'false_alarms_per_object_interval', 'likely_unlabelled'} <= boxes.keys()
    assert {'correct', 'false_alarms', 'false_alarms_per_picture'} <= boxes['chosen'].keys()
    assert 'false_alarms' in boxes['classes'][0]
    assert figures['advice'][-1]['topic'] == 'few_pictures'
    assert figures['advice'][-1]['evidence']['pictures'] == 1
    assert {'layout', 'splits', 'files', 'set_aside', 'remarks', 'drawn'} <= data.keys()
    assert {'pictures', 'backgrounds', 'objects'} <= data['splits']['all'].keys()
    assert data['files'][0] == dict(kind='pictures', found=1, used=1, set_aside=0)


def test_a_test_folder_that_data_yaml_leaves_out_is_named(cli):
    examples.yolo('train/p', 'train/q', 'val/r', 'test/s')
    examples.write('d/data.yaml', 'train: images/train\nval: images/val\nnames: [a]\n')
    mmevit.evaluate('d', [], report='report.html')
    for text in (cli('check', 'd'), Page().text):
        assert 'data.yaml has no `test:` line' in text and '`test: images/test`' in text


def test_a_fraction_is_never_rounded_to_none_or_all():
    fractions = (0, 0.0004, 0.004, 0.5, 0.996, 1, 12.5)
    assert list(map(of_100, fractions)) == ['0', '0.04', '0.4', '50', '99.6', '100', '1,250']


@pytest.mark.integration
def test_80_classes_are_all_there_with_the_scorer_s_figures():
    scores, page, figures = report(*random_case(0, classes=80, objects=400, results=800))
    columns = ('mAP', 'mAP_50', 'mAP_75', 'mAP_s', 'mAP_m', 'mAP_l')
    names = [f'class {i}' for i in range(80)]
    for kind, row in zip(('bbox', 'segm'), page.tables['scores'][0][1:], strict=True):
        analysis = figures['splits']['all'][kind]
        assert analysis['scores'] == {column: scores[f'{kind}_{column}'] for column in columns}
        assert row[1:] == [percent(scores[f'{kind}_{column}']) for column in columns]
        assert scores[f'{kind}_mAP'] > 0.01
        by_class = {row[0]: row[-1] for row in page.tables[f'1-{kind}-classes'][0][1:]}
        assert by_class == {n: percent(ap) for n, ap in scores[f'{kind}_mAP_per_class'].items()}

        head, *rows = page.tables[f'1-{kind}-confusions'][-1]
        assert head[1:81] == [row[0] for row in rows[:80]] == names
        cells = np.array([[int(cell or 0) for cell in row[1:]] for row in rows])
        assert cells[:80].sum(1).tolist() == [each['objects'] for each in analysis['classes']]
        outcomes, mistakes = analysis['object_outcomes'], analysis['mistakes']
        assert np.trace(cells[:80, :80]) == outcomes['correct']
        assert cells[:80, :80].sum() == outcomes['correct'] + outcomes['wrong_class']
        assert cells[80:].sum(1).tolist() == [mistakes['duplicate'], mistakes['background']]
    assert any(len(re.findall(r'\d+', path)) == 6 for path in page.values('d'))  # a triangle


@pytest.mark.integration
@pytest.mark.parametrize('found', [[], [(B, box(300), 0.9)]])
def test_a_model_that_finds_nothing(found):
    _, page, figures = report(*coco_case([(A, box(0)), (A, box(50))], found))
    assert f'It finds none of the 2 objects, with {len(found)} false positive' in page.text
    assert [each['topic'] for each in figures['advice']] == ['nothing_found']
    assert 'Check the labels' in page.text
    assert 'M1 a is missed' in page.text


@pytest.mark.integration
def test_the_data_section_is_the_summary_that_check_prints(cli):
    for split, names in dict(train='abc', val=['d', os.fsdecode(b'caf\xe9')], spare='f').items():
        for folder in ('images', 'labels'):
            os.makedirs(f'set/{folder}/{split}')
        for name in names:
            Image.new('RGB', (64, 64), ord(name[0]) + len(name)).save(
                f'set/images/{split}/{name}.png'
            )
            Path(f'set/labels/{split}/{name}.txt').write_text(
                '' if name == 'a' else '0 .5 .5 .5 .5'
            )
    Path('set/data.yaml').write_text('train: images/train\nval: images/val\nnames: [nut]')
    found = dict(file_name='set/images/val/d.png', category_name='nut', bbox=[16, 16, 32, 32])
    mmevit.evaluate('set', [dict(found, score=0.9)], report='report.html')
    page, summary = Page(), read_dataset('set').summary()
    splits, files, classes = page.tables['data']
    assert splits[1:4] == [
        ['Images', '3', '2', '5'],
        ['Images with no objects', '1', '0', '1'],
        ['Objects', '2', '2', '4'],
    ]
    assert files[1] == ['Images', '6', '5', '1']
    assert classes[1:] == [['nut', '2', '2', '4']]
    assert 'f.png' in str(summary.skipped[0])
    assert all(str(each) in page.text for each in summary.skipped)
    assert json.loads(Path('report.json').read_text())['data']['set_aside']
    assert 'finds 50, with 0 false positives' in page.text
    assert 'the validation split' in page.text


@pytest.fixture
def fitted(trained, shapes):
    """A folder as `fit` leaves it, with the validation images as its test split too."""
    config, checkpoint = trained('mask_rcnn')
    shutil.copytree(checkpoint.parent, 'out/train')
    shutil.copy(checkpoint, f'out/train/best_coco_bbox_mAP_{checkpoint.name}')
    cfg = load_config(config)
    cfg.train_cfg.max_epochs = int(checkpoint.stem.rpartition('_')[2])
    data = read_dataset(shapes)
    splits = data.splits | {'test': data.splits['val']}
    summary = replace(data.summary(), remarks=[Remark(Caution.DUPLICATES, 5)], drawn=2)
    job = Job(Recipe('mask_rcnn'), False, {})
    return conclude(FitFolder(Path('out')), job, cfg, splits, summary, 'cpu').scores, cfg


@pytest.mark.integration
def test_the_page_of_a_fit_has_the_model_and_its_training(fitted):
    scores, cfg = fitted
    page, figures = Page('out/report.html'), json.loads(Path('out/report.json').read_text())
    epochs, model = cfg.train_cfg.max_epochs, mmevit.load('out/model.pth')
    assert scores['test']['segm_mAP'] > 0.1
    assert page.tables['scores'][0][2][:2] == [
        'Masks on the test split',
        percent(scores['test']['segm_mAP']),
    ]
    assert f'{os.path.getsize("out/model.pth") / 1e6:.1f} MB' in page.text
    for fact in ('Mask R-CNN', '64 \N{MULTIPLICATION SIGN} 64', f'uses {model.score_thr:.3f}'):
        assert fact in page.text
    assert f'epoch {epochs} of {epochs}' in page.text
    assert 'duplicates of held-out ones, and are not trained on (5)' in page.text
    assert '2 images were drawn' in page.text
    loss, curves = figures['training']['loss'], figures['training']['validation_ap']
    assert list(loss) == [str(epoch + 1) for epoch in range(epochs)]
    assert loss['1'] > loss[str(epochs)]
    assert curves['segm'] == {str(epochs): scores['val']['segm_mAP']}
    swatches = re.findall(r'background:(#\w+)"></span><bdi class="name">(\w+)', page.source)
    assert len(swatches) > len(set(swatches)) == len(dict(swatches)) == 4


@pytest.mark.integration
def test_the_commands_on_a_page_are_quoted(trained, shapes):
    model, data = mmevit.load(trained()[1]), read_dataset(shapes)
    scores, file = {'val': model.score(data.split('val'))}, Path("Bo's model.pth")
    training = Training(4, 4, {1: 1.0}, {'bbox': {2: 0.1, 4: 0.2}})
    arguments = dict(data='my <set>; $x', epochs=4, detector='retinanet')
    content = report_on_model('', file, model, scores, data.summary(), training, arguments)
    write_report(content, Path('report.html'), Path('report.json'))
    blocks = re.findall(r'<pre>(.*?)</pre>', Page().source)
    predict, fit, *_ = (shlex.split(html.unescape(re.sub('<.*?>', '', b))) for b in blocks)
    assert predict == ['mmevit', 'predict', file.name, 'IMAGES']
    assert fit[:7] == ['mmevit', 'fit', 'my <set>; $x', '--epochs', '8', '--detector', 'retinanet']
    assert 'seconds_per_picture' in json.loads(Path('report.json').read_text())['model']


@pytest.mark.integration
def test_a_class_that_the_labels_do_not_list_has_false_positives(cli, trained, shapes):
    """In `test`, in `publish`, and in `eval` of what `predict` writes."""
    checkpoint, split = trained()[1], read_dataset(shapes).split('val')
    content = json.loads(Path(split.labels.path).read_text())
    gone = content['annotations'][0]['category_id']
    content['annotations'] = [a for a in content['annotations'] if a['category_id'] != gone]
    listed = save(content, 'listed.json')
    content['categories'] = [c for c in content['categories'] if c['id'] != gone]
    outcomes = []
    for labels in (listed, save(content, 'unlisted.json')):
        images, out = split.images, Path(labels).stem
        cli('publish', checkpoint, '--out', 'm.pth', '--annotations', labels, '--images', images)
        score_thr = mmevit.load('m.pth').score_thr
        mmevit.test('m.pth', labels, images=images, report='t.html')
        cli('predict', 'm.pth', images, '--annotations', labels, '--out', out)
        mmevit.evaluate(labels, f'{out}/results.json', report='e.html', score_thr=score_thr)
        for file in ('t.json', 'e.json'):
            (figures,) = json.loads(Path(file).read_text())['splits'].values()
            outcomes.append(figures['bbox']['thresholds'])
            assert sum(c['false_alarms'] for c in figures['bbox']['classes'] if not c['objects'])
    assert outcomes == outcomes[:1] * 4


@pytest.mark.integration
def test_10_000_images_of_noise_give_a_small_page():
    content, results = random_case(0, classes=80, images=10_000, objects=10_000, results=5000)
    content['images'] = [dict(image, width=1500, height=1500) for image in content['images']]
    results = [dict(a, score=0.5, segmentation=None) for a in content['annotations'][::2]] + [
        dict(result, segmentation=None) for result in results
    ]
    os.mkdir('im')
    noise = np.random.default_rng(0).integers(0, 256, (1500, 1500, 3), np.uint8)
    Image.fromarray(noise).save('noise.png', compress_level=0)
    for image in content['images']:
        os.link('noise.png', f'im/{image["file_name"]}')
    _, page, _ = report(content, results)
    assert len(page.values('href', 'image')) == 6 * 2 + 8
    # `fit` shows this four times at most: for boxes and masks, on two splits.
    assert os.path.getsize('report.html') < 5e6 / 4


CHROMIUM_FLAGS = (
    *('--headless', '--disable-gpu', '--no-first-run', '--hide-scrollbars', '--dump-dom'),
    *('--disable-quic', '--disable-background-networking', '--disable-component-update'),
    '--disable-sync',
)
# Runs in a frame, as Chromium has no window under 500 pixels wide.
MEASURE = """<iframe srcdoc="PAGE" style="width:360px;height:700px;border:0"></iframe><script>
onload = () => {
  const page = frames[0].document, all = query => [...page.querySelectorAll(query)];
  const width = element => element.getBoundingClientRect().width;
  const size = element => parseFloat(frames[0].getComputedStyle(element).fontSize);
  const found = {
    page: page.documentElement.scrollWidth,
    cut: all('td, th, p, pre').filter(e => !e.closest('.matrix'))
      .filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.textContent),
    text: Math.min(...all('p, td').filter(e => !e.closest('.matrix')).map(size)),
    chart: Math.min(...all('.chart text').map(e => size(e) * e.ownerSVGElement.getScreenCTM().a)),
    image: width(all('.slot')[0]),
  };
  const meet = (a, b) =>
    a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const covered = canvas => {
    const tags = [...canvas.querySelectorAll('.tag')].map(e => e.getBoundingClientRect());
    return tags.filter((a, i) => tags.slice(i + 1).some(b => meet(a, b))).length;
  };
  found.tags = all('.slot .tag').length;
  found.covered = all('.slot .canvas').map(covered).reduce((a, b) => a + b);
  frames[0].frameElement.style.width = '1400px';
  all('button.enlarge')[0].click();
  const dialog = all('dialog:modal')[0], canvas = dialog.querySelector('.canvas');
  found.enlarged = width(canvas);
  found.bottom = canvas.getBoundingClientRect().bottom;
  found.covered += covered(canvas);
  found.scrolling = frames[0].getComputedStyle(page.documentElement).overflow;
  all('nav a')[0].focus();
  found.has_focus = dialog.contains(page.activeElement);
  document.body.textContent = JSON.stringify(found);
};
</script>"""


@pytest.mark.integration
@pytest.mark.skipif(not shutil.which('chromium'), reason='chromium is not on PATH')
def test_a_narrow_window_shows_it_all_and_an_image_can_be_enlarged(tmp_path):
    content, results = random_case(0, classes=40, objects=200, results=400)
    content['categories'][0]['name'] = 'long' * 30
    content['images'][0]['file_name'] = 'long' * 30 + '.png'
    _, page, _ = report(content, results)
    assert 'width=device-width' in page.values('content', 'meta')[0]
    frame = MEASURE.replace('PAGE', html.escape(page.source))
    Path('frame.html').write_text('<meta charset="utf-8">' + frame, encoding='utf-8')
    flags = list(CHROMIUM_FLAGS)
    if hasattr(os, 'geteuid') and os.geteuid() == 0:
        flags.append('--no-sandbox')  # it will not start as root otherwise
    command = ['chromium', *flags, f'--user-data-dir={tmp_path}/profile']
    done = subprocess.run(
        [*command, (tmp_path / 'frame.html').as_uri()], capture_output=True, text=True, timeout=120
    )
    found = re.search(r'<body>(\{.*\})</body>', done.stdout)
    assert found, done.stderr
    measured = json.loads(found[1])
    assert (measured['page'], measured['cut']) == (360, [])
    assert measured['text'] >= 14
    assert measured['chart'] >= 11
    assert measured['enlarged'] > 1.5 * measured['image'] > 450
    assert measured['bottom'] <= 700 and measured['tags'] > 50 and measured['covered'] == 0
    assert (measured['scrolling'], measured['has_focus']) == ('hidden', True)
