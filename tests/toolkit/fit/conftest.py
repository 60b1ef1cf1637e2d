import pytest


@pytest.fixture(autouse=True)
def a_step_takes_a_second(monkeypatch):
    monkeypatch.setattr('mmevit.toolkit.fit.plan.time_a_step', lambda *_: 1.0)
