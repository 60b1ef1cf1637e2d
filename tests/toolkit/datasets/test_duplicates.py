"""Images are known by their content: copies stay together, and different scenes apart."""

import os
import random
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mmevit import InputError
from mmevit.coco.notes import Caution
from mmevit.toolkit.datasets import duplicates as copies
from mmevit.toolkit.datasets.dataset import AllLearnt
from mmevit.toolkit.datasets.hashes import as_text, fingerprints_at, fingerprints_of, from_text
from mmevit.toolkit.datasets.reading import read_dataset
from tests.toolkit.datasets import examples


def scene(seed, size=(96, 64)):
    patches = np.random.default_rng(seed).integers(0, 256, (6, 6, 3), np.uint8)
    return Image.fromarray(patches).resize(size, Image.BICUBIC)


def add(name, image, row='0 .5 .5 .4 .4', **saving):
    path = Path('d/images', name)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **saving)
    examples.write(Path('d/labels', name).with_suffix('.txt'), row)
    examples.write('d/classes.txt', 'a\nb')


def remove(path):
    os.remove(path), os.remove(Path(str(path).replace('images', 'labels')).with_suffix('.txt'))


def scenes_in(split):
    return {Path(path).stem.partition('_')[0] for path in split.paths()}


def group_sizes():
    fingerprints = fingerprints_of(read_dataset('d').split('all'))
    return sorted(Counter(copies.groups_of(fingerprints)).values())


def turned(image):
    exif = Image.Exif()
    exif[274] = 6
    return dict(image=image.transpose(Image.ROTATE_90), exif=exif)


ALTERED = {
    'jpg': lambda image: dict(image=image, quality=60),
    'webp': lambda image: dict(image=image.resize((192, 128))),
    'bmp': lambda image: dict(image=image.point(lambda value: 0.8 * value + 20)),
    'png': lambda image: dict(image=image.crop((1, 0, 96, 64))),
    'jpeg': turned,
    'tif': lambda image: dict(image=image, row='1 .2 .2 .1 .1'),  # labelled anew
    'ppm': lambda image: dict(image=image.convert('L'), row=''),
}


@pytest.mark.parametrize('suffix', ALTERED)
def test_a_copy_is_known_in_any_encoding(suffix):
    for seed in range(12):
        add(f'{seed}.png', scene(seed))
        add(f'{seed}_copy.{suffix}', **ALTERED[suffix](scene(seed)))
    assert group_sizes() == [2] * 12


def test_the_frames_of_a_slow_pan_are_one_group():
    for clip in range(4):
        wide = scene(clip, (400, 240))
        for frame in range(15):
            image = wide.crop((2 * frame, 0, 320 + 2 * frame, 240))
            add(f'{clip}_{frame}.jpg', image, f'0 {0.5 - frame / 160} .5 .2 .2')
    assert group_sizes() == [15] * 4


@pytest.mark.parametrize('is_labelled_alike', [False, True])
def test_a_fixed_camera_s_scenes_stay_apart(is_labelled_alike):
    for place in range(12):
        image = scene(0, (640, 480))
        image.paste('black', (50 * place + 20, 200, 50 * place + 26, 206))
        row = f'0 {0.5 if is_labelled_alike else (50 * place + 23) / 640} .42 .01 .012'
        add(f'{place}.png', image, row)
    add('0_again.png', Image.open('d/images/0.png'))
    assert group_sizes() == [1] * 11 + [2]


def test_flat_images_are_copies_only_if_they_are_equal():
    for name, shade in enumerate([7, 7, 8, 9]):
        add(f'{name}.png', Image.new('L', (30, 30), shade))
    assert group_sizes() == [1, 1, 2]


@pytest.mark.parametrize(
    ('name', 'counts', 'true_copies'),
    [
        ('chess', [202, 58, 29], 2),
        ('bccd', [205, 87, 72], 0),
        ('facade', [407, 108, 83], 0),
        ('raccoon', [140, 60], 2),
    ],
)
def test_real_sets_keep_their_splits_but_for_true_copies(shared, name, counts, true_copies):
    data = read_dataset(shared / 'data' / name).for_training()
    assert examples.notes(data).get(Caution.DUPLICATES, 0) == true_copies
    counts[0] -= true_copies
    assert [len(split.labels.images) for split in data.splits.values()] == counts


def test_a_held_out_image_s_copies_leave_a_declared_training_split():
    for seed in range(6):
        add(f'{"train" if seed < 4 else "val"}/{seed}.png', scene(seed))
    add('train/5_small.jpg', scene(5, (48, 32)))
    add('val/7_jpg.rf.0.jpg', scene(7)), add('train/7_jpg.rf.1.jpg', scene(7).rotate(180))
    data = read_dataset('d').for_training()
    assert examples.stems(data) == dict(train='0 1 2 3', val='4 5 7_jpg.rf.0')
    assert examples.notes(data) == {Caution.DUPLICATES: 2}


@pytest.mark.parametrize('seed', range(6))
def test_through_any_changes_no_scored_image_was_trained_on(seed):
    rng, names, record, trained = random.Random(seed), iter(range(10**6)), '', set()
    for _ in range(5):
        for _ in range(8):
            add(f'{(new := next(names))}_0.png', scene(1000 * seed + new))
        for path in rng.sample(sorted(Path('d/images').iterdir()), 6):
            image, number = Image.open(path).convert('RGB'), path.stem.partition('_')[0]
            change = rng.choice(['rename', 'encode', 'copy', 'remove'])
            if change != 'copy':
                remove(path)
            if change != 'remove':
                suffix = 'png' if change == 'rename' else rng.choice(['jpg', 'webp'])
                add(f'{number}_{next(names)}.{suffix}', image)
        data = read_dataset('d')
        splits = data.for_training(trained_on=from_text(record)).splits
        trained |= scenes_in(splits['train'])
        record = as_text([*from_text(record), *fingerprints_of(splits['train'])])
        scored = data.for_scoring(None, from_text(record)).split
        assert scenes_in(splits['val']) and not scenes_in(splits['val']) & trained
        assert scenes_in(scored) == scenes_in(data.split()) - trained


def test_learnt_images_are_scored_only_if_they_are_asked_for():
    for seed in range(8):
        add(f'{"train" if seed < 5 else "val"}/{seed}.png', scene(seed))
    data = read_dataset('d')
    train, val = (fingerprints_of(split) for split in data.splits.values())
    said = {name: str(data.for_scoring(name, train + val[:1])) for name in (None, 'val', 'all')}
    assert (
        said[None]
        == said['val']
        == ('Scored 2 images of val. Left out 1 that the model was trained on.')
    )
    assert said['all'] == 'Scored 8 images of the dataset. The model was trained on 6 of them.'
    assert str(data.for_scoring(None, train)) == 'Scored 3 images of val.'
    with pytest.raises(AllLearnt, match='--split all'):
        data.for_scoring(None, val)
    with pytest.raises(InputError, match='none is left to validate on'):
        data.for_training(trained_on=train + val)


@pytest.mark.slow
@pytest.mark.parametrize('is_fixed_camera', [False, True])
def test_ten_times_the_images_are_grouped_in_about_ten_times_as_long(is_fixed_camera):
    rng, seconds = np.random.default_rng(0), []
    for count in (10_000, 100_000):
        paths = [f'{count}/{number}.png' for number in range(count)]
        os.mkdir(str(count))
        for number, path in enumerate(paths):
            image = scene(0 if is_fixed_camera else number, (48, 48))
            x, y = rng.integers(0, 44, 2).tolist()
            image.paste(tuple(rng.integers(0, 256, 3).tolist()), (x, y, x + 4, y + 4))
            image.save(path, compress_level=0)
        boxes = [bytes([0, x, y, x + 20, y + 20]) for x, y in rng.integers(0, 230, (count, 2))]
        start = time.process_time()
        copies.groups_of(fingerprints_at(paths, boxes))
        seconds.append(time.process_time() - start)
    print(f'{seconds[0]:.1f} s and {seconds[1]:.1f} s')
    assert seconds[1] < 15 * seconds[0]
