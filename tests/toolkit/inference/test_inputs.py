"""An image or a frame gives one result, by whichever way it comes."""

import copy
import errno
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import torch
from PIL import Image

import mmevit
from mmevit.coco.images import ImageReader
from mmevit.toolkit.inference.class_filter import choose_classes
from mmevit.toolkit.inference.images import pixels_of
from mmevit.toolkit.inference.video import VideoReader, VideoWriter


@pytest.fixture(scope='module')
def model(trained):
    return mmevit.load(trained()[1])


def noise(seed=0, channels=(3,)):
    return np.random.default_rng(seed).integers(0, 256, (64, 96, *channels), np.uint8)


def test_frames_that_share_a_buffer_get_their_own_results(model):
    def camera(buffer):
        for seed in range(3):
            buffer[:] = noise(seed)
            yield buffer

    for seed, found in enumerate(model.stream(camera(noise()), batch_size=3)):
        assert np.array_equal(found.picture, noise(seed))


def test_an_array_a_pil_image_and_a_file_give_the_same_pixels(model):
    rgba, gray = noise(channels=(4,)), noise(channels=())
    assert np.array_equal(model(rgba).picture, model(Image.fromarray(rgba)).picture)
    big_endian = (gray.astype(np.uint16) * 257).astype('>u2').tobytes()
    assert np.array_equal(
        model(Image.frombytes('I;16B', (96, 64), big_endian)).picture[..., 0], gray
    )
    cv2.imwrite('12.png', gray.astype(np.uint16) << 4)
    assert np.array_equal(pixels_of('12.png', 1, ImageReader('apply', 12)), gray)


def test_a_thermal_image_keeps_its_contrast_for_a_one_channel_model():
    cv2.imwrite('a.png', 40_000 + noise(channels=()).astype(np.uint16))
    assert len(np.unique(pixels_of('a.png', 1, ImageReader('apply')))) > 200


@pytest.mark.parametrize('channels', [1, 3])
@pytest.mark.parametrize(('choice', 'shape'), [('ignore', (64, 96)), ('apply', (96, 64))])
def test_the_exif_choice_holds_for_any_channels(channels, choice, shape):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(noise(channels=())).save('a.jpg', exif=exif)
    assert pixels_of('a.jpg', channels, ImageReader(choice)).shape[:2] == shape


@pytest.mark.parametrize('name', ['stack.tif', 'clip.gif'])
def test_a_file_of_several_images_is_not_taken_for_its_first(model, name):
    first, second = (Image.fromarray(noise(seed)) for seed in range(2))
    first.save(name, save_all=True, append_images=[second])
    with pytest.raises(mmevit.InputError, match='2 pages or frames'):
        model(name)


def test_python_and_the_command_have_one_threshold(cli, untrained, shapes):
    checkpoint = untrained()[1]
    said = cli('predict', checkpoint, shapes / 'val2017/val_0001.jpg')
    assert f'the threshold is {mmevit.load(checkpoint).score_thr:g}.' in said
    cli('publish', checkpoint, '--out', 'm.pth', '--score-thr', 0.4)
    assert mmevit.load('m.pth').threshold_source == 'stored'  # and not tuned


def test_chosen_classes_keep_their_probabilities_in_a_softmax(trained):
    whole = mmevit.load(trained('mask_rcnn')[1]).model
    part = copy.deepcopy(whole)
    assert choose_classes(part, [1, 3], 4)
    features = torch.randn(5, 32)
    before, after = (each.roi_head.bbox_head.fc_cls(features).softmax(1) for each in (whole, part))
    torch.testing.assert_close(after[:, :4], before[:, :4] * torch.tensor([0, 1, 0, 1]))


def write_video(name, rgb, **options):
    with closing(VideoWriter(Path(name), 25, **options)) as writer:
        writer.write(rgb), writer.write(rgb)


def test_a_written_video_has_its_color_tag_and_its_pixel_aspect():
    rgb = np.full((64, 96, 3), (200, 40, 90), np.uint8)
    write_video('a.mp4', rgb, pixel_aspect=lambda: Fraction(4, 3))
    with av.open('a.mp4') as file:
        assert file.streams.video[0].codec_context.colorspace == 1  # BT.709
        luma = next(file.decode()).to_ndarray()[0, 0]
    assert luma == pytest.approx(
        16 + 219 / 255 * np.dot((0.2126, 0.7152, 0.0722), rgb[0, 0]), abs=2
    )
    with closing(VideoReader('a.mp4')) as frames:
        assert np.abs(next(iter(frames)).astype(int) - rgb).max() <= 4
        assert frames.pixel_aspect() == Fraction(4, 3)


@pytest.mark.parametrize(
    ('matrix', 'shown'),
    [
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, -1, 0), lambda rgb: np.rot90(rgb, -1)),
        ((0, 1, 1, 0), lambda rgb: rgb.swapaxes(0, 1)),
    ],
)
def test_a_video_is_read_as_its_display_matrix_shows_it(matrix, shown):
    rgb = np.zeros((64, 96, 3), np.uint8)
    rgb[:32, :48] = 255
    write_video('a.mp4', rgb)
    content, (a, b, c, d) = bytearray(Path('a.mp4').read_bytes()), np.array(matrix) << 16
    start = content.index(b'tkhd') + 44
    content[start : start + 36] = np.array([a, b, 0, c, d, 0, 0, 0, 1 << 30], '>i4').tobytes()
    Path('a.mp4').write_bytes(content)
    with closing(VideoReader('a.mp4')) as frames:
        assert np.array_equal(next(iter(frames)) > 128, shown(rgb) > 128)


def test_a_full_disk_under_a_video_s_rows_is_named(cli, trained, monkeypatch):
    def full(*args, **options):
        raise OSError(errno.ENOSPC, 'No space left on device')

    write_video('a.mp4', noise())
    monkeypatch.setattr('mmevit.toolkit.inference.predicting.print', full, raising=False)
    assert 'jsonl: No space left' in cli('predict', trained()[1], 'a.mp4', '--out', 'o', status=1)
    assert not Path('o/a.drawn.jsonl').exists()
