"""When a quiet partition ticks, and to what time. No broker is needed."""

from types import SimpleNamespace

import pytest
from streamlof_kafka import clock
from streamlof_kafka.clock import QuietClock


@pytest.fixture
def wall(monkeypatch):
    wall = SimpleNamespace(now=10_000.0, time=lambda: wall.now)
    monkeypatch.setattr(clock, "time", wall)
    return wall


def test_a_backlog_that_ended_long_ago_ticks_to_the_wall_clock_but_only_after_a_real_pause(wall):
    quiet = QuietClock(None, max_delay=5)
    assert quiet.due(20_000) is None
    quiet.hear(event_time=4000, timestamp=4000)
    assert [quiet.due(now) for now in (10_004, 10_006, 10_007, 10_067)] == [None, 10_001, None, 10_062]


def test_records_that_always_come_an_hour_late_are_no_silence_after_a_restart_either(wall):
    quiet = QuietClock(None, max_delay=5)
    quiet.caught_up = True
    quiet.hear(event_time=6400, timestamp=6400)
    assert quiet.due(10_010) == 6405
    wall.now = 10_100
    restarted = QuietClock(quiet.heard, max_delay=5)
    restarted.hear(event_time=6460, timestamp=6460)
    assert restarted.due(10_110) == 6505
