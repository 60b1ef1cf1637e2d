"""Where `fit` draws the split itself, similar images stay on one side."""

import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from mmevit import InputError
from mmevit.toolkit.datasets.hashes import NO_IMAGES, TrainingImages
from mmevit.toolkit.datasets.reading import read_dataset
from mmevit.toolkit.datasets.similarity import MAX_DISTANCE, _near_pairs, group_similar
from tests.toolkit.datasets.scenes import add, form, frame, remove, scene, scenes_in


def drawn(trained_on=NO_IMAGES):
    return read_dataset('d').for_training(trained_on=trained_on).splits


def numbers_in(split):
    return sorted(int(Path(path).stem.rpartition('_')[2]) for path in split.paths())


@pytest.mark.parametrize(
    'change',
    [
        lambda image: image.point(lambda value: 0.8 * value + 20),
        lambda image: image.crop((1, 0, 96, 64)),
        lambda image: image.convert('L'),
        ImageOps.mirror,
    ],
)
def test_an_altered_image_is_in_its_original_s_group(change):
    paths = [add(f'{seed}.png', scene(seed)) for seed in range(12)]
    paths += [add(f'altered_{seed}.jpg', change(scene(seed))) for seed in range(12)]
    groups, _ = group_similar(paths, NO_IMAGES)
    assert groups[:12] == groups[12:] and len(set(groups)) == 12


def test_whole_clips_are_held_out():
    for clip in range(4):
        for number in range(15):
            add(f'{clip}_{number}.jpg', frame(3 * number, clip))
    splits = drawn()
    assert len(scenes_in(splits['val'])) == 1 and numbers_in(splits['val']) == list(range(15))


def test_of_one_video_the_last_fifth_is_held_out():
    for number in range(40):  # frame_9 comes before frame_10
        add(f'frame_{number}.png', frame(2 * number), row=f'{number % 2} .5 .5 .4 .4')
    assert numbers_in(drawn()['val']) == list(range(32, 40))


def test_a_fixed_camera_s_files_that_are_sorted_by_class_give_a_run_of_each():
    for number, label in enumerate([0] * 20 + [1] * 10 + [2] * 5):
        add(f'form_{number}.png', form(number), row=f'{label} .5 .5 .4 .4')
    assert numbers_in(drawn()['val']) == [16, 17, 18, 19, 28, 29, 33, 34]


def test_a_duplicate_follows_its_original_across_the_cut():
    for number in range(19):
        add(f'form_{number}.png', form(number))
    add('form_19.jpg', form(3))
    assert numbers_in(drawn()['val']) == [3, 16, 17, 18, 19]


def test_a_fixed_camera_s_new_images_are_validated_on_after_fine_tuning():
    paths = [add(f'form_{number}.png', form(number)) for number in range(20)]
    val = numbers_in(drawn(TrainingImages.of(paths[4:]))['val'])
    assert val == [0, 1, 2, 3]


def test_training_images_that_were_exported_again_are_not_drawn():
    trained_on = TrainingImages.of([add(f'{seed}.png', scene(seed)) for seed in range(20)])
    for seed in range(20):
        remove(f'd/images/{seed}.png'), add(f'{seed}.jpg', scene(seed, (144, 96)))
    with pytest.raises(InputError, match='none is left to validate on'):
        drawn(trained_on)
    for seed in range(20, 23):
        add(f'{seed}.jpg', scene(seed))
    assert numbers_in(drawn(trained_on)['val']) == [20, 21, 22]


@pytest.mark.parametrize('seed', range(6))
def test_through_any_changes_no_validation_image_was_trained_on(seed):
    rng, names, record, trained = random.Random(seed), iter(range(10**6)), NO_IMAGES, set()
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
        splits = drawn(record)
        trained |= scenes_in(splits['train'])
        record |= TrainingImages.of(splits['train'].paths())
        assert scenes_in(splits['val']) and not scenes_in(splits['val']) & trained
        data = read_dataset('d')
        assert scenes_in(data.for_scoring(None, record).split) >= scenes_in(data.split()) - trained
        assert not scenes_in(data.for_scoring(None, record).split) & scenes_in(splits['train'])


def test_the_search_finds_what_comparing_all_pairs_finds():
    rng = np.random.default_rng(0)
    bits = rng.integers(0, 2, (300, 64), np.uint8)
    bits = np.concatenate([bits, bits ^ (rng.random(bits.shape) < 0.1)])
    is_near = (bits[:, None] != bits[None]).sum(2) <= MAX_DISTANCE
    expected = set(map(tuple, np.argwhere(np.triu(is_near, 1)).tolist()))
    assert {tuple(sorted(pair)) for pair in _near_pairs(bits).tolist()} == expected


def test_under_a_fixed_camera_the_links_grow_with_the_images_and_not_their_square():
    bits = (np.random.default_rng(0).random((2000, 64)) < 0.02).astype(np.uint8)  # all are near
    assert max(Counter(_near_pairs(bits)[:, 0].tolist()).values()) <= 32
