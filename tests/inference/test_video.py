import json
import os
from pathlib import Path

import cv2
import numpy as np
import pytest

import mmevit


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


def test_each_frame_gives_what_it_gives_as_a_picture_and_has_its_boxes_drawn(cli, trained, clip):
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
        changed, shown = cv2.absdiff(drawn, frame).max(2), found.above(0.5)
        is_clear = np.ones(changed.shape, bool)
        for x1, y1, x2, y2 in shown.boxes.astype(int).tolist():
            assert changed[y2 - 1 : y2 + 1, x1:x2].mean() > 25  # its lower edge, under no caption
            is_clear[max(y1 - 8, 0) : y2 + 8] = False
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
    assert ['.partial.' in name for name in os.listdir('p')] == [True, True]
