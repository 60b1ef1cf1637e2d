"""The input size, the epochs and the validations that `fit` chooses."""

import math
import random

import pytest

from mmevit.coco.annotations import Annotations
from mmevit.toolkit.datasets.split import Split
from mmevit.toolkit.fit.child_config import validation_interval
from mmevit.toolkit.fit.data_profile import MIN_SIDE, TINY_OBJECT
from mmevit.toolkit.fit.options import FitOptions
from mmevit.toolkit.fit.plan import Machine, plan
from mmevit.toolkit.fit.recipe import Recipe
from mmevit.toolkit.fit.starting_point import StartingPoint

PRETRAINED = Recipe('gfl', weights='mmevit::evit-tiny-coco', whole_model={})
NEW_HEAD = Recipe('retinanet', weights='mmevit::evit-tiny')


def seconds_per_image(size):
    return 0.02 + 3e-6 * math.prod(size)


@pytest.fixture(autouse=True)
def a_scripted_machine(monkeypatch):
    timed = 'mmevit.toolkit.fit.plan._seconds_per_image'
    monkeypatch.setattr(timed, lambda recipe, *_: seconds_per_image(recipe.size))


def square(image_id, side, category_id=1):
    box = [0, 0, side, side]
    return dict(image_id=image_id, category_id=category_id, bbox=box, iscrowd=0, segmentation=[])


def labels(count, width=640, height=480, side=30):
    images = {i: dict(id=i, width=width, height=height) for i in range(count)}
    categories = {1: dict(id=1, name='a'), 2: dict(id=2, name='b')}
    return Annotations('a.json', images, categories, [square(i, side) for i in range(count)])


def splits_of(train, val_count=None):
    val = labels(val_count or math.ceil(len(train.images) / 4))
    return dict(train=Split(train, ''), val=Split(val, ''))


def planned(train, recipe=PRETRAINED, device='cpu', **options):
    start = StartingPoint(recipe)
    return plan(start, splits_of(train), FitOptions(**options), Machine(device, False))


@pytest.mark.parametrize('seed', range(20))
def test_the_plan_fills_the_time_and_keeps_the_objects_visible(seed):
    rng = random.Random(seed)
    count, width, height = rng.randint(50, 1000), rng.randint(200, 3000), rng.randint(200, 3000)
    minutes, side = rng.uniform(30, 120), rng.randint(30, 190)
    start = rng.choice([PRETRAINED, NEW_HEAD])
    recipe = planned(train := labels(count, width, height, side), start, time=minutes)
    long, short = recipe.size
    an_epoch = count * seconds_per_image(recipe.size)
    assert recipe.epochs * an_epoch <= 60 * minutes
    is_longest = recipe.epochs == 4 * start.with_defaults(train, recipe.size).epochs
    assert is_longest or (recipe.epochs + 1) * an_epoch >= 0.85 * 60 * minutes
    assert side * long / max(width, height) >= TINY_OBJECT
    assert MIN_SIDE <= long <= min(max(width, height), 1333)
    assert short / long == pytest.approx(min(width, height) / max(width, height), abs=0.01)


def test_small_objects_get_pixels_and_large_ones_epochs():
    small, large = (planned(labels(400, side=side), time=20) for side in (20, 200))
    assert small.size[0] >= 2 * large.size[0] and large.epochs >= 4 * small.epochs
    longer = planned(labels(400, side=20), time=60)
    assert longer.size > small.size and longer.epochs > small.epochs


def test_large_objects_need_no_large_image_on_a_cpu():
    small, large = (planned(labels(50, side=side), time=1e4) for side in (30, 300))
    assert (small.size, large.size, large.light) == ((640, 480), (256, 192), True)
    on_a_gpu = planned(labels(50, side=300), device='cuda')
    assert (on_a_gpu.size, on_a_gpu.light) == ((640, 480), False)


@pytest.mark.parametrize(('category_id', 'size'), [(1, (256, 192)), (2, (512, 384))])
def test_a_few_small_objects_count_if_they_are_a_class(category_id, size):
    mixed = labels(50, side=300)
    mixed.annotations.extend(square(i, 50, category_id) for i in range(3))
    assert planned(mixed, time=1e4).size == size


def test_square_images_among_wide_ones_use_the_padding():
    wide = labels(50, height=360, side=300)
    assert planned(wide, time=1e4).size == (256, 144)
    wide.images[0]['height'] = 640
    assert planned(wide, time=1e4).size == (256, 160)


def test_what_is_given_stays():
    options = dict(size=(900, 700), epochs=7, light=False, batch_size=3, flip=True)
    given = Recipe('mask_rcnn', weights='w.pth', **options)
    assert planned(labels(500), given, **options) == given


def test_the_pretrained_detector_spends_its_time_on_size_and_ends_soon_on_few_images():
    assert planned(labels(200)).size > planned(labels(200), NEW_HEAD).size
    assert planned(labels(32, side=300)).epochs == 60
    assert planned(labels(205), NEW_HEAD, 'cuda').epochs == 58  # 3000 iterations of 4 images


@pytest.mark.parametrize(('epochs', 'interval'), [(1, 1), (3, 3), (8, 4), (60, 10)])
def test_a_short_run_is_validated_less_often(epochs, interval):
    assert validation_interval(epochs, splits_of(labels(200), 80)) == interval
