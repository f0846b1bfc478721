"""Keys and streams that stop."""

import numpy as np
import pytest
from paging import DAY, HOUR, MONDAY, fleet, pages, per_pump, plant, quick, run, story, times

from streamlof import Monitor


def without(rows, pumps, first, last):
    minute = (rows["t"] - MONDAY) // 60
    return rows[~(rows["pump"].isin(list(pumps)) & (minute >= first) & (minute < last))].reset_index(
        drop=True
    )


def silences(notices):
    return [(notice.event, notice.incident.key) for notice in notices if notice.incident.cause == "silent"]


def test_a_silent_key_is_noticed_by_the_rows_of_others():
    rows = without(fleet(200), "c", 100, 160)
    found = run(rows, monitor=per_pump())
    assert silences(found.notices) == [("opened", "c"), ("closed", "c")]
    opened, closed = found.notices
    assert 5 * 60 <= opened.time - opened.incident.start <= 6 * 60
    assert rows["pump"][closed.row] == "c"
    assert closed.incident.summary == "no readings for 1 hour (usually 1 minute apart)"
    assert not found.in_incident.any()


def test_keys_that_stop_together_are_one_incident_however_time_is_told():
    for ticks in [HOUR], range(5, HOUR, 5):
        rows, monitor = fleet(200), per_pump()
        run(rows[:400], monitor=monitor)
        told = [notice for later in ticks for notice in monitor.tick(rows["t"][399] + later)]
        assert silences(told) == [("opened", None)]
        assert told[0].row is None
        assert [incident.id for incident in monitor.incidents] == [told[0].incident.id]
        assert silences(run(rows[640:], monitor=monitor).notices) == [("closed", None)]
        assert monitor.incidents == []


def test_the_row_that_ends_a_silence_first_opens_it():
    found = run(without(fleet(800), "abcd", 100, 700), monitor=per_pump())
    assert silences(found.notices) == [("opened", None), ("closed", None)]
    assert [notice.row for notice in found.notices] == [402, 402]  # where the fleet confirms the time

    alone = run(plant(200), np.r_[times(100), times(100, 5_000)])
    assert story(alone.notices) == [("opened", "silent"), ("closed", "silent")]
    assert [notice.row for notice in alone.notices] == [100, 100]


@pytest.mark.parametrize("wrong", [slice(400, 401), slice(400, None)])
@pytest.mark.parametrize("ahead", [HOUR, 30 * DAY])
def test_one_keys_wrong_clock_is_no_silence_of_the_fleet(wrong, ahead):
    rows = without(fleet(300), "c", 200, 300)
    rows.loc[rows.index[wrong].intersection(rows.index[rows["pump"] == "a"]), "t"] += ahead
    assert silences(run(rows, monitor=per_pump()).notices) == [("opened", "c")]


def test_the_only_key_to_return_still_tells_of_the_pause():
    rows = without(without(fleet(800), "abcd", 100, 700), "bcd", 700, 800)
    assert silences(run(rows, monitor=per_pump()).notices) == [("opened", None), ("closed", None)]


def test_a_key_that_stays_away_after_the_rest_return_gets_its_own():
    rows = without(without(fleet(300), "abcd", 100, 160), "b", 160, 300)
    assert silences(run(rows, monitor=per_pump()).notices) == [
        ("opened", None),
        ("closed", None),
        ("opened", "b"),
    ]


def test_irregular_keys_are_never_silent():
    rows, monitor = fleet(500), per_pump()
    rows["pump"] = np.random.default_rng(0).choice(list("abcdefgh"), len(rows))
    assert silences(run(rows, monitor=monitor).notices + monitor.tick(MONDAY + 90 * DAY)) == []


def test_a_bad_row_shows_that_its_key_is_alive():
    rows = fleet(200).astype({"flow": object})
    rows.loc[(rows["pump"] == "c") & rows.index.isin(range(400, 480)), "flow"] = "ERR"
    found = run(rows, monitor=per_pump())
    assert story(found.notices) == [("opened", "missing", "flow"), ("closed", "missing", "flow")]


def test_nights_and_weekends_off_are_learnt_and_a_stop_by_day_still_pages():
    t = times(31 * 288, step=300.0)
    day, hour = (t - MONDAY) // DAY, t % DAY / HOUR
    t = t[(hour >= 8) & (hour < 18) & (day % 7 < 5) & ~((day == 29) & (hour >= 11) & (hour < 13))]
    told = [page for page in pages(run(plant(len(t)), t, quick())) if page.time > MONDAY + 15 * DAY]
    assert [(page.incident.cause, (page.time - MONDAY) / HOUR) for page in told] == [("silent", 29 * 24 + 13)]


def test_one_wrong_time_does_not_hide_a_later_silence():
    rows = without(fleet(300), "c", 200, 260)
    rows.loc[400, "t"] += 30 * DAY
    assert silences(run(rows, monitor=per_pump()).notices)[-2:] == [("opened", "c"), ("closed", "c")]


def test_a_muted_silence_pages_only_if_it_outlasts_the_span():
    for muted_until, expected in (170, []), (130, [("opened", "c"), ("closed", "c")]):
        monitor = per_pump()
        monitor.mute(MONDAY + 60 * 100, MONDAY + 60 * muted_until, key="c")
        found = run(without(fleet(200), "c", 100, 160), monitor=monitor)
        assert silences(found.notices) == expected
        assert all(notice.time > MONDAY + 60 * muted_until for notice in found.notices)


def test_a_silence_called_normal_excuses_its_like():
    monitor = Monitor()
    [opened, _] = run(plant(200), np.r_[times(100), times(100, 160)], monitor).notices
    monitor.feedback(opened.incident.id, "normal")
    assert run(plant(50, 1), times(50, 320), monitor).notices == []
    assert story(monitor.tick(MONDAY + DAY)) == [("opened", "silent")]


def test_an_evicted_key_closes_its_incident():
    monitor = per_pump(max_idle=HOUR)
    found = run(without(fleet(300), "c", 100, 300), monitor=monitor)
    assert silences(found.notices) == [("opened", "c"), ("closed", "c")]
    assert found.notices[-1].incident.summary.endswith("its key is gone")
    assert silences(monitor.tick(MONDAY + DAY)) == [("opened", None)]


def test_a_silence_called_a_fault_never_becomes_a_habit():
    def outages(monitor):
        for day in range(6):
            first = day * 288
            told = run(plant(276, day), times(276, first, 300.0), monitor).notices
            yield [notice.incident for notice in told if notice.incident.cause == "silent"]

    assert list(outages(quick()))[-1] == []
    monitor = quick()
    for day, incidents in enumerate(outages(monitor)):
        assert bool(incidents) == (day > 0)
        if day == 1:
            monitor.feedback(incidents[0].id, "fault")


def test_a_silence_can_be_checked_without_moving_the_clock():
    monitor = Monitor()
    assert monitor.deadline is None
    run(plant(100), monitor=monitor)
    now, deadline = monitor.now, monitor.deadline
    assert monitor.check_silence(deadline) == []
    assert story(monitor.check_silence(deadline + 1)) == [("opened", "silent")]
    assert (monitor.now, monitor.deadline) == (now, None)
