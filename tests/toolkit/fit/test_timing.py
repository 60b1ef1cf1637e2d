"""Timing a step, on a scripted clock."""

import pytest

from mmevit.toolkit.fit.timing import median_seconds


@pytest.mark.parametrize(
    ('durations', 'usual'),
    [
        ([3, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1], 1),  # a stall at the start
        ([90, 30, 31, 32], 31),  # slow steps are timed only a few times
    ],
)
def test_the_median_step_is_taken(monkeypatch, durations, usual):
    waiting, past = list(durations), []
    monkeypatch.setattr('mmevit.toolkit.fit.timing.time.perf_counter', lambda: sum(past))
    assert median_seconds(lambda: past.append(waiting.pop(0)), 20) == usual
    assert not waiting
