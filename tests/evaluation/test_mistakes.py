"""Hits, misses and the threshold against pycocotools, and the page that shows them."""

from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmevit.data.labels.coco import read_coco
from mmevit.evaluation.mistakes import best_f1_threshold, judge
from tests.data.coco_cases import save


def random_case(seed):
    rng = np.random.default_rng(seed)

    def record():
        box = [*rng.integers(0, 30, 2).tolist(), *rng.uniform(30, 50, 2).tolist()]
        return dict(image_id=int(rng.integers(1, 4)), category_id=int(rng.integers(1, 3)), bbox=box)

    labels = dict(
        info={},
        images=[dict(id=i, file_name=f'{i}.png', width=99, height=99) for i in (1, 2, 3)],
        categories=[dict(id=1, name='a'), dict(id=2, name='b')],
        annotations=[dict(record(), id=i, area=900, iscrowd=int(i < 3)) for i in range(1, 20)],
    )
    return str(save(labels)), [dict(record(), score=rng.random()) for _ in range(40)]


def counts_by_pycocotools(path, results):
    truth = COCO(path)
    scorer = COCOeval(truth, truth.loadRes([dict(result) for result in results]), 'bbox')
    scorer.params.iouThrs, scorer.params.areaRng = np.array([0.5]), [[0, 1e10]]
    scorer.evaluate()
    counts = np.zeros(3, int)
    for each in filter(None, scorer.evalImgs):
        matched = each['dtMatches'][0][each['dtIgnore'][0] == 0] > 0
        counts += matched.sum(), (~matched).sum(), (each['gtIgnore'] == 0).sum() - matched.sum()
    return counts.tolist()


@pytest.mark.parametrize('seed', range(5))
def test_verdicts_and_the_best_threshold(seed):
    path, results = random_case(seed)
    labels = read_coco(path)
    verdicts = judge(labels, results).values()
    counts = [sum(len(getattr(v, k)) for v in verdicts) for k in ('hits', 'false_alarms', 'misses')]
    assert counts == counts_by_pycocotools(path, results)

    def f1(threshold):
        kept = [result for result in results if result['score'] >= threshold]
        hits, alarms, misses = counts_by_pycocotools(path, kept)
        return 2 * hits / (2 * hits + alarms + misses)

    assert f1(best_f1_threshold(labels, results)) == max(f1(r['score']) for r in results)
    assert best_f1_threshold(labels, []) is None


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.texts = set(), [], []
        self.feed(Path(path).read_text(encoding='utf-8'))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for key, value in attributes if key in ('src', 'href')]

    def handle_data(self, data):
        self.texts.append(data)


def test_the_report_counts_right_and_keeps_names_as_text(cli):
    odd, file = '<script>&amp;', '"><b>.png'
    Image.new('RGB', (99, 99)).save(file)
    boxes = [[x, 0, 20, 20] for x in (0, 25, 50, 75)]
    labels = dict(
        images=[dict(id=1, file_name=file, width=99, height=99)],
        categories=[dict(id=1, name=odd), dict(id=2, name='dog')],
        annotations=[
            dict(image_id=1, category_id=key, bbox=box)
            for key, box in zip((1, 1, 1, 2), boxes, strict=True)
        ],
    )
    results = [
        dict(image_id=1, category_id=key, bbox=boxes[index], score=score)
        for key, index, score in ((1, 0, 0.9), (2, 1, 0.8), (2, 3, 0.7), (2, 2, 0.1))
    ]
    cli('eval', save(labels), save(results, 'r.json'), '--report', 'r.html', '--images', '.')
    page = Page('r.html')
    text = '|'.join(page.texts)
    assert not page.tags & {'script', 'b'}
    assert [source[:10] for source in page.sources] == ['data:image']
    assert 'scores from 0.400' in text
    assert f'Recall|{odd}|3|33.7|100.0|33.3|dog|1|50.0|50.0|100.0' in text
    assert f'(nothing)|{odd}|1|1|1|dog|0|1|0|(nothing)|0|0|0' in text
    assert f'{file}: 2 missed, 1 false alarm(s)' in text
