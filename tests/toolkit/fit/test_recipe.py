"""The choices that `fit` makes when it has a budget."""

import random

import pytest

from mmevit.coco.annotations import Annotations
from mmevit.toolkit.fit.data_profile import TINY
from mmevit.toolkit.fit.recipe import FROM_A_BACKBONE, SMALLEST_SIDE, Recipe


def square(image_id, side, category_id=1):
    return dict(image_id=image_id, category_id=category_id, bbox=[0, 0, side, side], iscrowd=0)


def labels(count, width=640, height=480, side=30):
    images = {i: dict(id=i, width=width, height=height) for i in range(count)}
    return Annotations('a.json', images, {}, [square(i, side) for i in range(count)])


@pytest.mark.parametrize('seed', range(20))
def test_the_size_gives_way_until_enough_epochs_fit(seed):
    rng = random.Random(seed)
    count, width, height = rng.randint(5, 2000), rng.randint(200, 4000), rng.randint(200, 4000)
    work, detector = 10 ** rng.uniform(3, 7), rng.choice(['retinanet', 'mask_rcnn'])
    train = labels(count, width, height, side := rng.randint(12, 190))
    recipe = Recipe(detector).completed_for(train, work)
    long, short = recipe.size
    least = max(TINY * max(width, height) / side, SMALLEST_SIDE)  # where the objects would vanish
    assert recipe.work() * count * FROM_A_BACKBONE.enough <= work or long < 1.03 * least + 33
    assert side * long / max(width, height) >= TINY
    assert long <= min(max(width, height), max(1333, 1.03 * least))
    assert Recipe(detector, epochs=200).completed_for(train, work).size == recipe.size
    assert short / long == pytest.approx(min(width, height) / max(width, height), abs=0.01)


def test_large_objects_need_no_large_image():
    small, large = (Recipe('retinanet').completed_for(labels(50, side=s), 1e9) for s in (30, 300))
    assert (small.size, large.size) == ((640, 480), (256, 192))
    assert not small.light
    assert Recipe('retinanet').completed_for(labels(50), 1e4).light


@pytest.mark.parametrize(('category_id', 'size'), [(1, (256, 192)), (2, (512, 384))])
def test_a_few_small_objects_count_if_they_are_a_class(category_id, size):
    mixed = labels(50, side=300)
    mixed.annotations.extend(square(i, 50, category_id) for i in range(3))
    assert Recipe('retinanet').completed_for(mixed, 1e9).size == size


def test_what_is_given_stays():
    given = Recipe('mask_rcnn', size=(900, 700), epochs=7, light=False, batch_size=3)
    assert given.completed_for(labels(500), work=10) == given


def test_the_ready_detector_spends_its_time_on_size_and_ends_soon_on_few_images():
    cold, warm = Recipe('gfl'), Recipe('gfl', weights='mmevit::evit-tiny-coco', whole_model={})
    assert warm.completed_for(labels(200), 8000).size > cold.completed_for(labels(200), 8000).size
    assert warm.completed_for(labels(32)).epochs == 60
