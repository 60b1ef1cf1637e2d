"""Timing a step, on a scripted clock."""

import pytest

from mmevit.toolkit.fit.timing import usual_seconds


@pytest.mark.parametrize(
    ('durations', 'usual'),
    [
        ([3, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1], 1),  # a stall at the start
        ([90, 30, 31, 32], 31),  # slow steps are timed only a few times
    ],
)
def test_the_usual_step_sets_the_pace(monkeypatch, durations, usual):
    waiting, past = list(durations), []
    monkeypatch.setattr('mmevit.toolkit.fit.timing.time.perf_counter', lambda: sum(past))
    assert usual_seconds(lambda: past.append(waiting.pop(0))) == usual
    assert not waiting
