"""One image saved twice is a duplicate. Two images that look alike are not."""

from unittest import mock

import cv2
import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

from mmevit import InputError
from mmevit.toolkit.datasets import duplicates
from mmevit.toolkit.datasets.dataset import AllTrainedOn
from mmevit.toolkit.datasets.duplicates import find_duplicates
from mmevit.toolkit.datasets.hashes import TrainingImages
from mmevit.toolkit.datasets.notes import Caution
from mmevit.toolkit.datasets.reading import read_dataset
from tests.toolkit.datasets import examples
from tests.toolkit.datasets.scenes import add, form, frame, part, scene, scenes_in


def with_exif_orientation(image):
    exif = Image.Exif()
    exif[274] = 6
    return dict(image=image.transpose(Image.ROTATE_90), exif=exif)


def shrunk_by_opencv(image):
    return dict(image=Image.fromarray(cv2.resize(np.array(image), None, fx=0.75, fy=0.75)))


SAVED_AGAIN = {
    'jpg': lambda image: dict(image=image, quality=70),
    'webp': lambda image: dict(image=image.resize((2 * image.width, 2 * image.height))),
    'bmp': shrunk_by_opencv,
    'png': lambda image: dict(image=ImageOps.mirror(image)),
    'jpeg': with_exif_orientation,
    'tif': lambda image: dict(image=image),
}


@pytest.mark.parametrize('make', [scene, form, part])
@pytest.mark.parametrize('suffix', SAVED_AGAIN)
def test_an_image_saved_again_is_found_among_its_look_alikes(suffix, make):
    originals = [add(f'{seed}.png', make(seed)) for seed in range(8)]
    again = [add(f'{n}_again.{suffix}', **SAVED_AGAIN[suffix](make(n))) for n in range(4, 12)]
    assert find_duplicates(again, originals) == set(again[:4])
    assert find_duplicates(originals, again[:6]) == set(originals[4:])


def test_frames_and_colors_are_told_apart():
    frames = [add(f'{number}.png', frame(number)) for number in range(6)]
    assert not find_duplicates(frames[::2], frames[1::2])
    lights = []
    for name, color in dict(red=(200, 40, 40), green=(40, 122, 40)).items():  # equally bright
        image = scene(0, (320, 240))
        image.paste(color, (100, 100, 108, 108))
        lights.append(add(f'{name}.png', image))
    assert not find_duplicates(lights[:1], lights[1:])


def test_flat_images_are_duplicates_only_if_they_are_equal():
    paths = [add(f'{i}.png', Image.new('L', (30, 30), gray)) for i, gray in enumerate([7, 7, 8])]
    assert find_duplicates(paths[1:], paths[:1]) == {paths[1]}


def test_16_bit_images_are_compared_within_their_own_range():
    def thermal(seed):
        return Image.fromarray(np.asarray(scene(seed).convert('L')).astype(np.uint16) + 29315)

    paths = [add(f'{seed}.png', thermal(seed)) for seed in range(3)]
    mirrored = add('mirrored.png', ImageOps.mirror(thermal(0)))
    assert find_duplicates([*paths[1:], mirrored], paths[:1]) == {mirrored}


AUGMENTED = {
    'brighter': lambda image: ImageEnhance.Brightness(image).enhance(1.2),
    'gray': lambda image: image.convert('L'),
    'rotated': lambda image: image.rotate(90, expand=True),
    'cropped': lambda image: image.resize(image.size, box=(20, 10, 230, 240)),
}


@pytest.mark.parametrize('change', AUGMENTED)
def test_roboflow_variants_are_confirmed_on_their_pixels(change):
    def photo(seed):
        patches = np.random.default_rng(seed).integers(0, 256, (20, 20, 3), np.uint8)
        return Image.fromarray(patches).resize((256, 256), Image.BICUBIC)

    original = add('a_jpg.rf.0.jpg', photo(0))
    variant, namesake = (add(f'a_jpg.rf.{n + 1}.jpg', AUGMENTED[change](photo(n))) for n in (0, 1))
    assert find_duplicates([variant, namesake], [original]) == {variant}


def test_forms_that_were_uploaded_under_one_name_are_no_variants():
    paths = [add(f'scan_jpg.rf.{seed}.jpg', form(seed)) for seed in range(6)]
    assert not find_duplicates(paths[1:], paths[:1])


@pytest.mark.parametrize(
    ('name', 'counts', 'true_duplicates'),
    [
        ('chess', [202, 58, 29], 3),  # of one untouched board, which differ only by noise
        ('bccd', [205, 87, 72], 0),
        ('facade', [407, 108, 83], 0),
        ('raccoon', [140, 60], 2),
    ],
)
def test_real_datasets_keep_their_splits_but_for_duplicates(shared, name, counts, true_duplicates):
    data = read_dataset(shared / 'data' / name).for_training()
    assert examples.notes(data).get(Caution.DUPLICATES, 0) == true_duplicates
    counts[0] -= true_duplicates
    assert [len(split.labels.images) for split in data.splits.values()] == counts


def test_only_duplicates_leave_a_declared_training_split():
    for seed in range(6):
        add(f'{"train" if seed < 4 else "val"}/{seed}.png', form(seed))
    add('train/5_large.jpg', form(5).resize((192, 264)), row='1 .2 .2 .1 .1')  # labelled anew
    add('val/7_jpg.rf.0.jpg', scene(7)), add('train/7_jpg.rf.1.jpg', scene(7).rotate(180))
    data = read_dataset('d').for_training()
    assert examples.stems(data) == dict(train='0 1 2 3', val='4 5 7_jpg.rf.0')
    assert examples.notes(data) == {Caution.DUPLICATES: 2}


def test_a_score_leaves_out_training_images_and_their_duplicates_alone():
    trained_on = TrainingImages.of([add(f'train/{seed}.jpg', form(seed)) for seed in range(4)])
    add('val/0_small.jpg', Image.open('d/images/train/0.jpg').resize((96, 132)))
    for seed in range(4, 8):
        add(f'val/{seed}.jpg', form(seed))
    data = read_dataset('d')
    assert scenes_in(data.for_scoring(None, trained_on).split) == set('4567')
    assert scenes_in(data.for_training(trained_on=trained_on).splits['val']) == set('4567')


def test_training_images_are_scored_only_if_they_are_asked_for():
    paths = [add(f'{"train" if seed < 5 else "val"}/{seed}.png', scene(seed)) for seed in range(8)]
    data, six = read_dataset('d'), TrainingImages.of(paths[:6])
    said = {name: str(data.for_scoring(name, six)) for name in (None, 'val', 'all')}
    assert said[None] == 'Scored 2 images of val. Left out 1 that the model was trained on.'
    assert said['val'] == said[None]
    assert said['all'] == 'Scored 8 images of the dataset. The model was trained on 6 of them.'
    assert str(data.for_scoring(None, TrainingImages.of(paths[:5]))) == 'Scored 3 images of val.'
    with pytest.raises(AllTrainedOn, match='--split all'):
        data.for_scoring(None, TrainingImages.of(paths[5:]))
    with pytest.raises(InputError, match='none is left to validate on'):
        data.for_training(trained_on=TrainingImages.of(paths))


def test_under_a_fixed_camera_each_image_is_compared_with_two_others_at_most():
    paths = [add(f'{seed}.png', part(seed)) for seed in range(60)]
    with mock.patch.object(duplicates, 'is_same_image', wraps=duplicates.is_same_image) as compare:
        assert not find_duplicates(paths[20:], paths[:20])
    assert 20 <= compare.call_count <= 2 * 20


def test_an_image_that_was_saved_again_many_times_is_found_every_time():
    image = scene(0, (96, 72))
    again = [
        add(f'{width}.png', image.resize((width, width * 3 // 4))) for width in range(96, 400, 4)
    ]
    others = [add(f'other{seed}.png', scene(seed)) for seed in range(1, 4)]
    assert len(again) > 2 * duplicates.NEIGHBORS
    assert find_duplicates(again + others, [add('original.png', image)]) == set(again)
