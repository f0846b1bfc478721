"""Event time: its spellings, the window's edges, late rows and wild timestamps."""

import contextlib
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from generated import DETECTORS, MAIN_DETECTORS, random_cuts

from streamlof import BadRow, Fields, LocalOutlierFactor, PerKey, load

NOW, YEAR = datetime(2026, 3, 1, tzinfo=UTC).timestamp(), 366 * 86_400


def timed(times, duration=10):
    model = LocalOutlierFactor(2, window_duration=duration, fields=Fields(time="at"))
    model.learn_many([{"x": i, "at": t} for i, t in enumerate(times)])
    return model


def held(model):
    return len(model.window_scores())


@pytest.mark.parametrize(
    "moment",
    [
        int(NOW),
        str(NOW),
        NOW * 1e3,
        int(NOW) * 10**6,
        str(int(NOW) * 10**9),
        date(2026, 3, 1),
        datetime(2026, 3, 1),
        datetime(2026, 3, 1, 2, tzinfo=timezone(timedelta(hours=2))),
        np.datetime64("2026-03-01T00:00:00", "ns"),
        pd.Timestamp("2026-02-28 19:00", tz="America/New_York"),
        "2026-03-01",
        "2026-03-01T00:00:00Z",
        " 2026-03-01 05:30:00+05:30",
    ],
    ids=repr,
)
def test_spellings_of_one_moment(moment):
    expected, passed, framed = timed([NOW]).save(), timed([]), timed([])
    passed.learn_one({"x": 0, "at": "overridden"}, t=moment)
    framed.learn_many(pd.DataFrame({"x": [0], "at": [moment]}))
    assert timed([moment]).save() == passed.save() == framed.save() == expected


@pytest.mark.parametrize(
    "times",
    [
        5,
        np.array(5),
        [5, 5],
        iter([5, 5]),
        np.array([5, 5], "M8[s]"),
        pa.array([5, 5]),
        pd.to_datetime([5, 5], unit="s"),
    ],
)
def test_forms_of_a_batchs_times(times):
    model = timed([])
    model.learn_many([{"x": i, "at": "overridden"} for i in range(2)], times)
    assert model.save() == timed([5, 5]).save()


def test_the_window_is_open_at_its_old_end():
    assert held(timed([0, 1, 2, 9.999])) == 4
    assert held(timed([0, 1, 2, 10])) == held(timed([0, 1, 2, 10], timedelta(seconds=10))) == 3


def test_a_late_row_takes_the_clocks_value():
    assert held(timed([100, 50, 109])) == 3
    assert held(timed([100, 50, 110])) == 1


def test_only_learning_expires_rows():
    model = timed(range(8))
    assert model.score_one({"x": 3}, t=1000) == model.score_one({"x": 3}) > 0
    assert model.detect_one({"x": 3}, t=1000).ready and held(model) == 1
    assert not model.detect_one({"x": 3}, t=1000).ready


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (None, "missing"),
        (pd.NaT, "missing"),
        ("noon", "ISO 8601"),
        (True, "not a datetime"),
        (NOW * 1e12, "too large"),
    ],
)
def test_a_bad_time(value, message):
    model = timed([NOW])
    with pytest.raises(BadRow, match=f"field 'at'.*{message}"):
        model.learn_one({"x": 1, "at": value})
    assert model.save() == timed([NOW]).save()


def test_a_time_window_needs_times():
    with pytest.raises(BadRow, match="time is missing"):
        LocalOutlierFactor(window_duration=5).learn_one({"x": 1})


@pytest.mark.parametrize("wild", [0.0, NOW + 2 * YEAR])
def test_a_wild_timestamp_is_a_bad_row_and_expires_nothing(wild):
    model = timed([NOW] * 5)
    found = model.detect_many([{"x": 1, "at": t} for t in (wild, wild, NOW, wild, wild, NOW)], errors="mark")
    assert [error is not None and "more than a year" in error for error in found.error] == [1, 1, 0] * 2
    assert held(model) == 7


def test_wild_timestamps_that_disagree_do_not_reset_the_clock():
    times = [NOW + 2 * YEAR * i for i in (1, 2, 3, 4)]
    assert all(timed([NOW]).detect_many([{"x": 1, "at": t} for t in times], errors="mark").error)


@pytest.mark.parametrize(("jump", "kept"), [(2 * YEAR, 1), (-2 * YEAR, 6)])
@pytest.mark.parametrize("learn", [lambda m, x: m.learn_one(x), lambda m, x: m.learn_many([x])])
def test_three_that_agree_reset_the_clock_even_across_saves(jump, kept, learn):
    model = timed([NOW] * 5)
    for _ in range(2):
        with pytest.raises(BadRow, match="2026-03-01"):
            learn(model, {"x": 1, "at": NOW + jump})
        model = load(model.save())
    learn(model, {"x": 1, "at": NOW + jump})
    assert held(model) == kept
    learn(model, {"x": 1, "at": NOW + jump + 10})
    assert held(model) == 1


def test_a_wild_timestamp_costs_no_row_where_nothing_depends_on_time():
    found = LocalOutlierFactor(2).detect_many(np.eye(9), [NOW, NOW + 1, 0, *[NOW + 2] * 6])
    assert found.times[:4].tolist() == [NOW, NOW + 1, NOW + 1, NOW + 2]


def test_keys_share_one_clock():
    model = PerKey(DETECTORS["lof"](), "key", max_idle=60)
    model.learn_one({"key": "a", "x": 1}, NOW)
    with pytest.raises(BadRow, match="more than a year"):
        model.learn_one({"key": "b", "x": 1}, NOW + 2 * YEAR)
    assert model.keys == ["a"]


@pytest.mark.parametrize("form", [list, pd.DataFrame])
@pytest.mark.parametrize("keyed", [False, True])
@pytest.mark.parametrize("name", MAIN_DETECTORS)
def test_resets_in_any_batches_equal_the_loop(name, keyed, form):
    rng = np.random.default_rng(0)
    eras = np.repeat(rng.integers(0, 3, 500), rng.choice([1, 2, 3, 90], 500))[:500]
    events = [
        {"x": rng.normal(), "key": int(rng.integers(2)), "at": NOW + 3 * YEAR * era + i}
        for i, era in enumerate(eras.tolist())
    ]
    model = DETECTORS[name](window_duration=200, fields=Fields(time="at", gap=True))
    model = PerKey(model, "key", max_idle=5) if keyed else model
    lone, expected = model.clone(), []
    for x in events:
        with contextlib.suppress(BadRow):
            expected.append(lone.detect_one(x))
    found = [model.detect_many(form(events[cut]), errors="mark") for cut in random_cuts(rng, len(events))]
    assert [row for part in found for row in part if not np.isnan(row.score)] == expected
    assert len(expected) < len(events) and model.save() == lone.save()


DAY = 86_400


def steady(first, count, keys=1, **more):
    return [{"at": NOW + i, "key": i % keys, "x": i * i % 11, **more} for i in range(first, first + count)]


def watched(keys=0):
    model = LocalOutlierFactor(2, window_duration=300, fields=Fields(time="at", ignore="key", gap=True))
    model = PerKey(model, "key", max_idle=7 * DAY) if keys else model
    model.learn_many(steady(0, 1000, keys or 1))
    return model


def gap_of(model, x):
    return next(reason.observed for reason in model.explain_one(x) if reason.feature == "seconds_since_last")


@pytest.mark.parametrize(
    "wrong",
    [
        [NOW + 30 * DAY],
        [NOW + 2000, NOW + 2001],
        [0, 1, 2, 3, 4],
        range(50),
        [NOW - 30 * DAY + i for i in range(50)],
    ],
    ids=["a month ahead", "minutes ahead", "1970", "1970 for long", "a month behind"],
)
def test_a_wrong_clock_empties_no_window_and_stops_no_expiry(wrong):
    model = watched()
    model.detect_many([{"at": t, "x": 1} for t in wrong], errors="mark")
    model.learn_many(steady(1000, 5))
    assert held(model) >= 295 and model.now == NOW + 1004
    assert gap_of(model, steady(1007, 1)[0]) == 3
    model.learn_many(steady(1005, 400))
    assert held(model) == 300


def test_a_wrong_first_row_is_outvoted():
    model = watched().clone()
    model.learn_many([{"at": NOW + 30 * DAY, "x": 1}, *steady(0, 1000)])
    assert (held(model), model.now) == (300, NOW + 999)


@pytest.mark.parametrize("offset", [30 * DAY, 2 * YEAR, -NOW])
def test_one_key_cannot_move_the_clock_for_the_others(offset):
    model = watched(keys=5)
    model.detect_many([x | {"key": "odd", "at": x["at"] + offset} for x in steady(1000, 500)], errors="mark")
    assert model.now == NOW + 999
    model.learn_many(steady(1000, 5, keys=5))
    assert [len(model.window_scores(key)) for key in (*range(5), "odd")] == [60] * 5 + [300]


def test_a_key_whose_clock_is_always_ahead_keeps_its_gap_and_its_expiry():
    model = watched(keys=5)
    rows = [x | {"at": x["at"] + 30 * DAY * (x["key"] == 0)} for x in steady(1000, 1006, keys=5)]
    model.learn_many(rows[:-1])
    assert gap_of(model, rows[-1]) == 5 and 59 <= len(model.window_scores(0)) <= 62 and len(model.keys) == 5


@pytest.mark.parametrize("keys", [0, 3])
def test_a_real_pause_expires_rows_and_loses_none(keys):
    model = watched(keys and 5)
    found = model.detect_many(steady(30 * DAY, 9, keys or 1))
    assert held(model) == 9 and found.ready[0] and model.now == NOW + 30 * DAY + 8
    assert not keys or model.keys == ["0", "1", "2"]


def test_the_one_key_that_returns_after_a_pause_expires_its_own_rows():
    model = watched(keys=5)
    model.learn_many(steady(30 * DAY, 9))
    assert len(model.window_scores(0)) == 9 and len(model.keys) == 5
    model.learn_one(steady(30 * DAY + 9, 1, key=1)[0])
    assert model.keys == ["0", "1"]
