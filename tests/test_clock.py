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
