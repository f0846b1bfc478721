"""Sensitivity, direction, feedback, maintenance, and the rest of the interface."""

import numpy as np
import pytest
from paging import MONDAY, fleet, pages, per_pump, plant, quick, run, story, times
from river import checks, datasets

from streamlof import LocalOutlierFactor, Monitor, NaturalNeighbors, PerKey, StreamLOF, load

LEARNT = 2_000


def learnt(monitor=None):
    monitor = Monitor() if monitor is None else monitor
    run(plant(LEARNT), monitor=monitor)
    return monitor


def then(monitor, shift, length=200, count=1_000):
    """More rows, whose flow is shifted from the hundredth on."""
    first = round((monitor.now - MONDAY) / 60) + 1
    rows = plant(count, first)
    rows.loc[100 : 99 + length, "flow"] += shift
    return run(rows, times(count, first), monitor)


def test_direction_pages_one_way_only():
    monitor = learnt(Monitor(direction={"flow": "down"}))
    assert then(monitor, 5).notices == []
    assert pages(then(monitor, -5))[0].row == 100
    monitor.tune(direction=None)
    assert pages(then(monitor, 50))[0].row == 100


def test_pages_rise_with_sensitivity():
    rows = plant(15_000) + np.random.default_rng(0).standard_t(4, (15_000, 3))
    saved, counts = learnt(quick()).save(), []
    for sensitivity in 0, 0.5, 1:
        monitor = load(saved)
        monitor.tune(sensitivity=sensitivity)
        counts.append(len(pages(run(rows, times(len(rows), LEARNT), monitor), 5_000)))
    assert counts[0] <= counts[1] < counts[2]


def test_a_shift_that_recurs_pages_each_time():
    monitor = learnt()
    assert all(pages(then(monitor, 2), 100, 110) for _ in range(5))


@pytest.mark.parametrize("length", [1, 200])
def test_normal_excuses_the_like_but_not_the_opposite_or_worse(length):
    monitor = learnt()
    monitor.feedback(then(monitor, 4, length).notices[0].incident.id, "normal")
    assert then(monitor, 4, length).notices == []
    assert pages(then(monitor, -4, length))[0].row == 100
    assert pages(then(monitor, 40, length))[0].row == 100


def test_normal_closes_an_open_incident():
    monitor = learnt()
    then(monitor, 4, 900)
    [incident] = monitor.incidents
    monitor.feedback(incident.id, "normal")
    rows = plant(500, 1)
    [closed] = run(rows.assign(flow=rows["flow"] + 4), times(500, LEARNT + 1_000), monitor).notices
    assert (closed.event, closed.row, closed.incident.id) == ("closed", 0, incident.id)
    assert closed.incident.summary.endswith("called normal")


def test_a_fault_is_never_accepted():
    monitor = learnt(quick())
    then(monitor, 4, 900)
    monitor.feedback(monitor.incidents[0].id, "fault")
    rows = plant(8_000, 1)
    assert run(rows.assign(flow=rows["flow"] + 4), times(8_000, LEARNT + 1_000), monitor).in_incident.all()


def test_fault_on_an_accepted_shift_pages_again():
    monitor = learnt(quick())
    closed = then(monitor, 4, 4_900, 5_000).notices[-1].incident
    assert "accepted" in closed.summary
    monitor.feedback(closed.id, "fault")
    rows = plant(200, 1)
    assert run(rows.assign(flow=rows["flow"] + 4), times(200, LEARNT + 5_000), monitor).in_incident.all()


def test_a_spike_called_a_fault_never_becomes_a_habit():
    habitual, strict = learnt(), learnt()
    strict.feedback(then(strict, 4, 1, 300).notices[0].incident.id, "fault")
    assert all(pages(then(strict, 4, 1, 300)) for _ in range(10))
    assert not all(pages(then(habitual, 4, 1, 300)) for _ in range(10))


def test_a_stuck_field_called_normal_may_stick():
    monitor, rows = learnt(), plant(600, 1)
    rows.loc[100:199, "flow"] = 32.0
    monitor.feedback(run(rows, times(600, LEARNT), monitor).notices[0].incident.id, "normal")
    rows.loc[100:399, "flow"] = 32.1
    assert run(rows, times(600, LEARNT + 600), monitor).notices == []


def test_muted_rows_are_neither_paged_nor_learnt():
    monitor = learnt(Monitor(LocalOutlierFactor(window_size=500)))
    monitor.mute(*times(200, LEARNT + 100)[[0, -1]])
    during = then(monitor, -30, count=300)
    assert during.notices == []
    assert during.is_outlier[100:].all()
    assert pages(then(monitor, -30))[0].row == 100


def test_a_mute_may_name_one_key():
    rows, monitor = fleet(700), per_pump()
    rows.loc[2_400:2_401, "flow"] = 0
    monitor.mute(rows["t"][2_390], rows["t"][2_410], key="a")
    assert [page.incident.key for page in pages(run(rows, monitor=monitor))] == ["b"]


@pytest.mark.parametrize("make", [StreamLOF, LocalOutlierFactor, NaturalNeighbors])
def test_it_goes_on_from_its_detector_and_changes_no_score(make):
    rows, detector = plant(900), make()
    rows.loc[650, "flow"] = 500
    detector.learn_many(rows[:600])
    found, alone = Monitor(detector).detect_many(rows[600:]), detector.detect_many(rows[600:])
    assert found.score.tolist() == alone.score.tolist()
    assert found.is_outlier.tolist() == alone.is_outlier.tolist()
    assert (pages(found)[0].row, pages(found)[0].incident.fields) == (50, ("flow",))


def test_judging_without_learning_changes_nothing():
    monitor = learnt()
    then(monitor, 4, 900)
    before = monitor.save()
    found = monitor.detect_many(plant(50) * 3, learn=False)
    assert (found.notices, found.in_incident.all()) == ([], True)
    assert monitor.detect_one({"flow": 0.0}, learn=False).in_incident
    assert monitor.save() == before


def test_ignoring_a_field_closes_its_incident():
    monitor = learnt()
    then(monitor, 4, 900)
    monitor.tune(ignore=["flow"])
    found = run(plant(100), times(100, LEARNT + 1_000), monitor)
    assert story(found.notices) == [("closed", "shift", "flow")]
    assert monitor.incidents == []


def test_a_forgotten_key_leaves_nothing():
    rows, monitor = fleet(700, ["north", "south"]), per_pump()
    rows.loc[[1_000, 1_390], "flow"] = 0
    monitor.mute(0, 1, key="north")
    assert {notice.incident.key for notice in run(rows, monitor=monitor).notices} == {"north"}
    monitor.forget("north")
    assert b"north" not in monitor.save()
    assert monitor.incidents == monitor.closed_incidents == monitor.tick(monitor.now) == []


def test_a_composite_key_is_a_tuple():
    rows = fleet(700, "ab").assign(site="x")
    rows.loc[1_001, "flow"] = 0
    found = run(rows, monitor=Monitor(PerKey(StreamLOF(), key=["site", "pump"])))
    assert (found.notices[0].incident.key, found.notices[0].incident.id) == (("x", "b"), "x:b#1")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Monitor(sensitivity=2), ValueError, "sensitivity"),
        (lambda: Monitor(direction={"flow": "left"}), ValueError, "flow"),
        (lambda: Monitor(timezone="Mars/Olympus"), ValueError, "timezone"),
        (lambda: Monitor(Monitor()), ValueError, "detector"),
        (lambda: Monitor().tune(window_size=10), ValueError, "needs new learning"),
        (lambda: Monitor().detector.tune(threshold=3), ValueError, "Monitor"),
        (lambda: Monitor().feedback("7", "normal"), KeyError, "7"),
        (lambda: Monitor().feedback("7", "fine"), ValueError, "verdict"),
        (lambda: Monitor().mute(10, 5), ValueError, "before it starts"),
        (lambda: Monitor().mute(0, 5, key="a"), ValueError, "key"),
        (lambda: Monitor().tick(None), ValueError, "time"),
        (lambda: setattr(Monitor(), "sensitivity", 1), AttributeError, "tune"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_rivers_checks(monkeypatch):
    # The checks would download the card data. These rows ship with River; outliers are thinned to be as rare.
    rows = [(x, y) for i, (x, y) in enumerate(datasets.Shuttle().take(10_000)) if not y or i % 10 == 0]
    monkeypatch.setattr(datasets.CreditCard, "__iter__", lambda _: ((dict(x), y) for x, y in rows))
    checks.check_estimator(Monitor())
