"""What a model's file records of its training images."""

import base64
import json

import pytest
from PIL import Image

import mmevit
from mmevit.checkpoints.weights import read_weights
from mmevit.toolkit.datasets.hashes import TrainingImages, hash_images
from tests.helpers import ROOT
from tests.toolkit.datasets.scenes import add, scene


def test_the_record_holds_16_bytes_for_each_image():
    record = TrainingImages.of([add(f'{seed}.png', scene(seed)) for seed in range(9)])
    stored = json.loads(json.dumps(record.metadata()))
    assert [len(base64.b64decode(x)) for x in stored['training_images'].values()] == [72, 72]
    assert TrainingImages.from_metadata(stored) == record


def test_a_large_jpeg_s_pixels_are_known_in_another_format():
    record = TrainingImages.of([add('0.jpg', scene(0, (640, 480)))])
    same, other = hash_images([add('1.png', Image.open('d/images/0.jpg')), add('2.png', scene(0))])
    assert same in record and other not in record


def test_the_pretrained_detector_holds_only_hashes():
    record = read_weights('evit-tiny-coco').record
    assert 'trained_on' not in record and len(json.dumps(record)) < 24 * 6065
    assert len(TrainingImages.from_metadata(record)) == 6065


def test_the_digests_that_release_0_2_made_of_jpegs_still_match(shared):
    record = TrainingImages.from_metadata(read_weights('evit-tiny-coco').record)
    photos = sorted(map(str, (shared / 'data/photos').iterdir()))[:20]
    assert all(each in record for each in hash_images(photos))


@pytest.mark.parametrize('name', ['format3_fit/model.pth', 'training_images.pth'])
def test_publishing_a_saved_model_carries_on_its_hashes_and_nothing_else(cli, name):
    saved = ROOT / 'tests/fixtures' / name
    cli('publish', saved, '--score-thr', 0.3, '--out', 'new.pth')
    record = read_weights('new.pth').record
    assert 'trained_on' not in record
    assert record['training_images'] == dict(
        digests='AF/8HVY0Mm0wl6Y1XYAJ0Ig1TiWjRNML',
        perceptual_hashes='hBYboxyz307bAwMDAwP///4rFEymEZnu',
    )
    assert mmevit.load('new.pth').trained_on == mmevit.load(saved).trained_on
