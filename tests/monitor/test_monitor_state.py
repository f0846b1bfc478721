"""The same notices whatever the batching, and with a save, a pickle or a checkpoint in between."""

import pickle

import numpy as np
import pytest
from paging import DAY, MONDAY, fleet, per_pump, plant, quick, run, times

from streamlof import Monitor, PerKey, SnapshotError, StreamLOF, load
from streamlof.state.envelope import seal, unseal

pytestmark = pytest.mark.oracle


def troubled_fleet(seed):
    """Faults of every kind at random places, with bad rows, a late field, stray times and a stop of all."""
    rng = np.random.default_rng(seed)
    rows = fleet(1_500, "abc", seed).astype({"pressure": object})
    rows["t"] = MONDAY + 5 * (rows["t"] - MONDAY)
    rows["late"] = np.where(rows.index > 2_000, rng.normal(size=len(rows)), np.nan)
    kept = np.ones(len(rows), bool)
    for kind in [*range(6), *range(6)]:
        start = rng.integers(1_200, 4_300)
        span = rows.index[start : start + rng.integers(60, 500) : 3]
        if kind == 0:
            kept[span] = False
        elif kind == 1:
            rows.loc[span, "flow"] += 3
        else:
            field, value = [("flow", 32.0), ("heat", np.nan), ("pressure", "ERR"), ("heat", 1e140)][kind - 2]
            rows.loc[span[:15] if kind > 3 else span, field] = value
    rows.loc[rng.integers(1_200, 4_300, 2), "t"] += [20 * DAY, -20 * DAY]
    rows.loc[3_500:, "t"] += 3 * DAY
    return rows[kept].reset_index(drop=True)


def make():
    monitor = Monitor(PerKey(StreamLOF(), key="pump"), timezone="Asia/Kolkata")
    monitor.mute(MONDAY + 3 * DAY, MONDAY + 3.1 * DAY, key="b")
    return monitor


class Store:
    def __init__(self):
        self.keys = {}

    def __call__(self, monitor):
        shared, changed, evicted = monitor.checkpoint()
        self.keys = {key: record for key, record in (self.keys | changed).items() if key not in evicted}
        restored = monitor.clone()
        restored.restore(shared, self.keys)
        return restored


def retuned(monitor):
    monitor.tune(sensitivity=0.9)
    monitor.tune(sensitivity=0.5)
    return monitor


@pytest.mark.parametrize(
    ("seed", "between"),
    list(
        enumerate(
            [lambda m: m, lambda m: load(m.save()), lambda m: pickle.loads(pickle.dumps(m)), Store(), retuned]
        )
    ),
    ids=["batches", "snapshot", "pickle", "checkpoint", "tuned and back"],
)
def test_cutting_a_stream_changes_nothing(seed, between):
    rows, one, many = troubled_fleet(seed), make(), make()
    whole = run(rows, monitor=one)
    cuts = np.random.default_rng(seed).integers(len(rows), size=30).tolist()
    cuts = sorted({0, len(rows), *cuts, *(notice.row + 1 for notice in whole.notices[::3])})
    told, inside = [], []
    for start, stop in zip(cuts, cuts[1:], strict=False):  # noqa: RUF007
        found = run(rows[start:stop], monitor=many)
        told += [notice._replace(row=notice.row + start) for notice in found.notices]
        inside += found.in_incident.tolist()
        many = between(many)
    assert {notice.incident.cause for notice in told} >= {"outlier", "shift", "stuck", "missing", "silent"}
    assert (told, inside) == (whole.notices, whole.in_incident.tolist())
    assert (many.incidents, many.closed_incidents) == (one.incidents, one.closed_incidents)
    assert many.checkpoint(full=True).changed == one.checkpoint(full=True).changed


def test_rows_one_by_one_tell_what_a_batch_does():
    rows = troubled_fleet(9)
    rows = rows[rows["pressure"] != "ERR"].reset_index(drop=True)
    whole, monitor = run(rows, monitor=make()), make()
    found = [monitor.detect_one(x, x.pop("t")) for x in rows.to_dict("records")]
    assert [n._replace(row=row) for row, one in enumerate(found) for n in one.notices] == whole.notices
    assert [one.in_incident for one in found] == whole.in_incident.tolist()


@pytest.mark.parametrize("seed", range(3))
def test_notices_and_in_incident_tell_one_story(seed):
    rows, monitor = troubled_fleet(seed), make()
    found, is_open, ever = run(rows, monitor=monitor), {}, set()
    for row, (key, one) in enumerate(zip(rows["pump"], found, strict=True)):
        for event, _, _, incident in one.notices:
            assert (incident.id in is_open, incident.id in ever) == (event != "opened",) * 2
            assert (incident.end is not None) == (event == "closed")
            assert 0 <= incident.severity <= 100
            ever.add(incident.id)
            is_open[incident.id] = incident.key
            if event == "closed":
                del is_open[incident.id]
        assert one.in_incident == (key in is_open.values()), row
    assert [incident.id for incident in monitor.incidents] == list(is_open)


def test_a_monitor_takes_up_its_detectors_checkpoint():
    rows, detector, monitor = fleet(100).drop(columns="t"), PerKey(StreamLOF(), key="pump"), per_pump()
    detector.learn_many(rows)
    monitor.restore(*detector.checkpoint()[:2])
    assert monitor.score_many(rows).tolist() == detector.score_many(rows).tolist()


@pytest.mark.parametrize(("array", "counter"), [("fields", "held"), ("key", "blamed"), ("key", "last_cell")])
def test_a_counter_that_would_reach_past_an_array_is_refused(array, counter):
    monitor = per_pump()
    run(fleet(400, "a"), monitor=monitor)
    shared, keys, _ = monitor.checkpoint()
    record = unseal(keys["a"])[1]
    section = record["sections"]["incidents"]
    section[array] = section[array].copy()
    section[array][counter] += 999
    with pytest.raises(SnapshotError):
        monitor.restore(shared, {"a": seal(record)})


def test_state_is_bounded_whatever_the_rate():
    for step in 0.001, 600.0:
        monitor, sizes = quick(), []
        for part in range(3):
            run(plant(5_000, part), times(5_000, 5_000 * part, step), monitor)
            sizes.append(len(monitor.save()))
        assert sizes[2] < sizes[0] + 1_000 < 100_000


def test_keys_that_have_sent_only_empty_rows_go_on_after_a_retuning():
    empty = [{"pump": f"p{number}"} for number in range(40)]
    rows = [{"pump": f"p{i % 40}", "flow": float(i % 7)} for i in range(2_000)]
    retuned, plain = (Monitor(PerKey(StreamLOF(), key="pump"), sensitivity) for sensitivity in (0.4, 0.5))
    for monitor in retuned, plain:
        monitor.learn_many(empty)
        monitor.tune(sensitivity=0.5)
        monitor.learn_many(rows, t=MONDAY + np.arange(len(rows)))
    assert [(notice.event, notice.incident.cause) for notice in retuned.tick(MONDAY + DAY)] == [
        ("opened", "silent")
    ]
    assert len(plain.tick(MONDAY + DAY)) == 1 and retuned.save() == plain.save()


def test_a_batch_in_which_fields_come_and_go_is_watched_as_its_rows_are():
    rng = np.random.default_rng(0)
    rows = [{"pump": i % 50, "flow": rng.normal(), f"n{i}": 1} for i in range(400)]
    at_once, one_by_one = per_pump(), per_pump()
    at_once.learn_many(rows)
    for row in rows:
        one_by_one.learn_one(row)
    assert at_once.save() == one_by_one.save()
