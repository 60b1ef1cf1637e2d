import json
import os
import struct
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest

import mmevit
from mmevit.toolkit.inference.video import VideoReader, VideoWriter


@pytest.fixture
def clip(shapes):
    writer = cv2.VideoWriter('clip.AVI', cv2.VideoWriter.fourcc(*'MJPG'), 12, (128, 128))
    for path in 2 * sorted((shapes / 'val2017').iterdir()):
        writer.write(cv2.imread(str(path)))
    writer.release()
    return 'clip.AVI'


def frames_of(path):
    capture = cv2.VideoCapture(str(path))
    return [capture.read()[1] for _ in range(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))]


def test_each_frame_gives_what_it_gives_as_an_image_and_has_its_boxes_drawn(cli, trained, clip):
    checkpoint = trained()[1]
    cli('predict', checkpoint, clip, '--out', '.')
    (video,), (file,) = Path().glob('*.mp4'), Path().glob('*.jsonl')
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    expected = mmevit.load(checkpoint)([f[..., ::-1] for f in frames_of(clip)], score_thr=0)
    assert [row['frame'] for row in rows] == list(range(10))
    for row, found in zip(rows, expected, strict=True):
        assert [r['score'] for r in row['results']] == pytest.approx(found.scores, abs=1e-6)
    assert cv2.VideoCapture(str(video)).get(cv2.CAP_PROP_FPS) == 12
    drawn_boxes = 0
    for drawn, frame, found in zip(frames_of(video), frames_of(clip), expected, strict=True):
        changed, shown = cv2.absdiff(drawn, frame).max(2), found.above(0.3)
        is_clear = np.ones(changed.shape, bool)
        for x1, y1, x2, y2 in shown.boxes.astype(int).tolist():
            assert changed[y2 - 1 : y2 + 1, x1:x2].mean() > 25  # its lower edge, under no caption
            is_clear[max(y1 - 20, 0) : y2 + 8] = False  # its caption stands above it
            drawn_boxes += 1
        assert changed[is_clear].sum() <= 12 * is_clear.sum()
    assert drawn_boxes >= 8


def test_a_cut_video_is_named_and_never_taken_for_whole(cli, trained, clip):
    content = Path(clip).read_bytes()
    Path(clip).write_bytes(content[: len(content) * 2 // 3])
    Path('text.mp4').write_text('not a video')
    error = cli('predict', trained()[1], clip, 'text.mp4', '--out', 'p', status=1)
    assert 'of its 10 frames' in error
    assert 'text.mp4 is damaged' in error
    assert ['.partial.' in path.name for path in Path('p').glob('[!.]*')] == [True, True]


def noise(path, frames=30, codec='mp4v'):
    writer = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*codec), 10, (96, 64))
    for frame in np.random.default_rng(0).integers(0, 256, (frames, 64, 96, 3), np.uint8):
        writer.write(frame)
    writer.release()
    return bytearray(Path(path).read_bytes())


def read(path):
    with closing(VideoReader(path)) as video:
        return [(video.time, frame) for frame in video]


def test_an_edit_list_is_obeyed():
    data = noise('a.mp4')
    ticks_a_second = struct.unpack_from('>I', data, data.index(b'mdhd') + 16)[0]
    struct.pack_into('>II', data, data.index(b'elst') + 12, 2000, ticks_a_second)
    Path('a.mp4').write_bytes(data)
    assert len(read('a.mp4')) == 20


def test_matroska_may_outlast_its_video_but_not_be_cut():
    data = noise('a.mkv', 50)
    struct.pack_into('>d', data, data.index(b'\x44\x89\x88') + 3, 9000.0)
    Path('a.mkv').write_bytes(data)
    assert len(read('a.mkv')) == 50
    Path('a.mkv').write_bytes(data[: len(data) // 2])
    with pytest.raises(mmevit.InputError, match='ends after'):
        read('a.mkv')


@pytest.mark.parametrize('name', [os.fsdecode(b'caf\xe9.mp4'), 'rtsp:a.mp4'])
def test_any_name_rate_and_size_is_written_with_its_times(name):
    times = [0, 0.004, 0.5, 0.6]
    with closing(VideoWriter(Path(name), 239.877)) as writer:
        for time in times:
            writer.write(np.full((33, 47, 3), (200, 100, 0), np.uint8), time)
    shown, frames = zip(*read(name), strict=True)
    assert shown == pytest.approx(times, abs=1e-4)
    assert frames[0].mean((0, 1)) == pytest.approx([200, 100, 0], abs=4)


def test_a_phone_held_upright_gives_upright_frames():
    data = noise('a.mp4', 2)
    struct.pack_into('>5i', data, data.index(b'tkhd') + 44, 0, 1 << 16, 0, -(1 << 16), 0)
    flat = read('a.mp4')[0][1]
    Path('a.mp4').write_bytes(data)
    assert np.array_equal(read('a.mp4')[0][1], cv2.rotate(flat, cv2.ROTATE_90_CLOCKWISE))


def test_a_stream_and_a_folder_take_videos(cli, trained, capsys):
    os.mkdir('in')
    noise('in/a.mp4', 3)
    model = mmevit.load(trained()[1])
    assert [found.picture.shape for found in model.stream('in/a.mp4')] == [(64, 96, 3)] * 3
    cli('predict', trained()[1], 'in', '--out', 'o', '--format', 'csv', '--score-thr', 0)
    assert Path('o/results.csv').read_text().splitlines()[-1].startswith('in/a.mp4,2,')
    cv2.imwrite('in/b.png', np.zeros((64, 64, 3), np.uint8))
    assert len(list(model.stream('in'))) == 1
    assert 'also holds videos' in capsys.readouterr().out
