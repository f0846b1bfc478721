"""One model for each key: routing, the shared model, eviction, checkpoints, memory and threads."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pandas as pd
import pytest
from generated import DETECTORS, MAIN_DETECTORS, bits, payments, random_cuts

from streamlof import BadRow, Fields, LocalOutlierFactor, PerKey, SnapshotError, StreamLOF, load
from streamlof.streams import scoring


def small(**settings):
    return PerKey(LocalOutlierFactor(2, 20), "key", **settings)


def visit(model, keys, times=None):
    return model.detect_many([{"key": key, "x": i * i % 11} for i, key in enumerate(keys)], times)


def fleet(count, keys):
    """Rows of an array whose column 0 is the key; a few keys are much busier than the rest."""
    rng = np.random.default_rng(0)
    return np.column_stack([(keys * rng.random(count) ** 2).astype(int), rng.normal(size=(count, 3))])


@pytest.mark.parametrize("name", MAIN_DETECTORS)
def test_without_fallback_each_key_equals_a_lone_detector(name):
    detector = DETECTORS[name](fields=Fields(time="time", ignore="card", gap=True), window_duration=60_000)
    events = [x | ({"extra": x["items"]} if x["card"] == "c1" else {}) for x in payments(0, 600)]
    model = PerKey(detector, "card", fallback=False)
    found = model.detect_many(events)
    assert set(found.model) == {"key"}
    for card in model.keys:
        lone, own = detector.clone(), [i for i, x in enumerate(events) if x["card"] == card]
        assert [found[i]._replace(model=None) for i in own] == list(lone.detect_many(events[i] for i in own))
        assert model.window_scores(card).tolist() == lone.window_scores().tolist()
        assert model.explain_one(events[own[-1]]) == lone.explain_one(events[own[-1]])


@pytest.mark.parametrize("name", MAIN_DETECTORS)
def test_the_shared_model_learns_only_the_rows_that_it_judges(name):
    detector, events = DETECTORS[name](fields=Fields(ignore="card")), payments(1, 900, cards=15)
    found = PerKey(detector, "card").detect_many(events)
    alone = PerKey(detector, "card", fallback=False).detect_many(events)
    young, grown = np.flatnonzero(~alone.ready), np.flatnonzero(alone.ready)
    shared = detector.clone().detect_many(events[i] for i in young)
    for i, row in zip(young, shared, strict=True):
        damped = name == "stream" and row.is_outlier
        assert row.threshold < found[i].score < row.score if damped else found[i].score == row.score
        assert found[i] == row._replace(model="shared", score=found[i].score)
    assert [found[i] for i in grown] == [alone[i] for i in grown] != []


def test_shingles_of_different_keys_never_mix():
    assert set(visit(PerKey(StreamLOF(shingle=3), "key"), "ab" * 9).model) == {"key"}


def test_a_row_is_judged_by_its_own_keys_habits():
    model = small()
    model.learn_many(
        [{"key": key, "x": level + i} for i in range(20) for key, level in (("a", 0), ("b", 500))]
    )
    assert [model.detect_one({"key": key, "x": 510}).is_outlier for key in "ab"] == [True, False]
    (outlier,) = model.window_outliers()
    assert outlier.row == {"key": "a", "x": 510} and model.window_scores()[outlier.position] == outlier.score
    assert model.window_outliers(key="b") == []
    with pytest.raises(KeyError, match="'c'"):
        model.window_scores("c")


def test_spellings_of_a_key():
    model = small()
    visit(model, [17, "17", 17.0, np.int8(17), "NA", 2**63 + 1, 2**63 + 2])
    assert model.keys == ["17", "NA", str(2**63 + 1), str(2**63 + 2)]


def test_a_nested_key():
    model = PerKey(LocalOutlierFactor(fields=Fields(ignore="user")), "user.id")
    model.learn_one({"user": {"id": 7, "age": 30}, "x": 1})
    assert model.keys == ["7"] and model.roles == {"user.id": "key", "user.age": "ignored", "x": "number"}


@pytest.mark.parametrize("form", [list, pd.DataFrame])
@pytest.mark.parametrize(
    "key", [{}, {"key": None}, {"key": ""}, {"key": np.nan}, {"key": {"a": 1}}, {"key": "k" * 4097}]
)
def test_a_bad_key(key, form):
    model = small()
    with pytest.raises(BadRow, match="row 0: field 'key'"):
        model.detect_many(form([{"x": 1} | key]))
    assert model.save() == small().save()


def test_scoring_neither_adds_a_key_nor_keeps_one_alive():
    model = small(max_keys=2)
    visit(model, "aaabbb")
    before, rows = model.save(), [{"key": key, "x": 1} for key in "ac"]
    assert model.detect_many(rows, learn=False).model.tolist() == ["key", "shared"]
    assert [model.score_one(x) for x in rows] == model.score_many(rows).tolist()
    assert model.save() == before


def test_the_key_seen_least_recently_is_evicted_and_starts_afresh():
    model = small(max_keys=2, fallback=False)
    found = visit(model, "bbbaaabcba")
    assert found.ready[6:].tolist() == [True, False, True, False] and model.keys == ["b", "a"]


def test_idle_keys_are_evicted_in_event_time():
    model = small(max_idle=10)
    visit(model, "abc", [0, 1, 10])
    assert model.keys == ["a", "b", "c"]
    visit(model, "dc", [11, 3])
    assert model.keys == ["b", "d", "c"]
    visit(model, "e", [21])
    assert model.keys == ["d", "c", "e"]


def test_checkpoints_hold_what_changed():
    model = small(max_keys=3)
    visit(model, "abc")
    assert list(model.checkpoint().changed) == ["a", "b", "c"]
    assert model.checkpoint()[1:] == ({}, [])
    visit(model, "deafg")  # d, e and the second a come and go between checkpoints
    visit(model, "b")
    checkpoint = model.checkpoint()
    assert (list(checkpoint.changed), sorted(checkpoint.evicted)) == (["f", "g", "b"], ["a", "c"])
    assert model.checkpoint(full=True).changed == checkpoint.changed


@pytest.mark.parametrize("name", MAIN_DETECTORS)
def test_restoring_from_stored_checkpoints_changes_no_bit(name):
    rng, fields = np.random.default_rng(1), Fields(time="time", skip_counters=True)
    template = PerKey(DETECTORS[name](fields=fields), "card", max_keys=8, max_idle=6000)
    events = [x | ({"row": i} if i > 200 else {}) for i, x in enumerate(payments(2, 700, cards=9))]
    model, store, found = template.clone(), {}, []
    for cut in random_cuts(rng, len(events)):
        found += bits(model.detect_many(events[cut]))
        checkpoint = model.checkpoint()
        store = {
            key: record
            for key, record in (store | checkpoint.changed).items()
            if key not in checkpoint.evicted
        }
        if rng.random() < 0.5:
            model = template.clone() if rng.random() < 0.5 else model
            model.restore(
                checkpoint.shared, {key: store[key] for key in rng.permutation(list(store)).tolist()}
            )
    assert found == bits(template.detect_many(events)) and model.save() == template.save()


def test_restore_refuses_the_wrong_records_and_changes_nothing():
    source, model = small(), small()
    visit(source, "abab")
    visit(model, "xyz")
    (shared, keys, _), before = source.checkpoint(), model.save()
    for records, message in [
        ({"a": keys["a"]}, "2 keys, but 1"),
        ({"a": keys["a"], "b": keys["a"]}, "'b' is that of 'a'"),
        ({"a": keys["a"], "b": keys["b"][:-1]}, "truncated"),
        ({"a": keys["a"], "b": shared}, "not valid"),
    ]:
        with pytest.raises(SnapshotError, match=message):
            model.restore(shared, records)
    assert model.save() == before
    with pytest.raises(SnapshotError, match="window_size was 20 and is now 30"):
        PerKey(LocalOutlierFactor(2, 30), "key").restore(shared, keys)


def test_restore_does_not_mind_the_order_of_names():
    one, other = (PerKey(LocalOutlierFactor(fields=Fields(ignore=list(n))), "key") for n in ("uv", "vu"))
    visit(one, "a")
    other.restore(*one.checkpoint()[:2])
    assert other.keys == ["a"]


def graph_bytes(model):
    return sum(entry.parts[0].graph_bytes() for entry in model._stream.tables[0].entries.values())


@pytest.mark.oracle
@pytest.mark.parametrize("budget", [1, 100_000])
@pytest.mark.parametrize("name", MAIN_DETECTORS)
def test_the_budget_for_graphs_holds_and_changes_no_bit(name, budget, monkeypatch):
    rows = fleet(2500, 40)
    roomy = PerKey(DETECTORS[name](), 0, max_keys=35)
    expected = bits(roomy.detect_many(rows))
    monkeypatch.setattr(scoring, "GRAPH_BYTES", budget)
    tight, found = roomy.clone(), []
    for part in np.array_split(rows, 10):
        found += bits(tight.detect_many(part[:-30]))
        found += bits(tight.detect_one(dict(enumerate(row))) for row in part[-30:])
        tight.window_scores()
        assert graph_bytes(tight) <= budget
    assert found == expected
    assert graph_bytes(roomy) > budget


@pytest.mark.parametrize("name", MAIN_DETECTORS)
def test_the_number_of_threads_changes_no_bit(name, monkeypatch):
    outcomes = []
    for threads in 1, 4:
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        model = PerKey(DETECTORS[name](), 0, max_keys=25)
        outcomes.append((bits(model.detect_many(fleet(4000, 30))), model.save()))
    assert outcomes[0] == outcomes[1]


def test_threads_may_share_a_model():
    rows, model = fleet(3000, 4), PerKey(DETECTORS["natural"](), 0, fallback=False)
    expected = model.clone().detect_many(rows).score

    def feed(key):
        scores = []
        for part in np.array_split(rows[rows[:, 0] == key], 10):
            scores += model.detect_many(part[:-20]).score.tolist()
            scores += [model.detect_one(dict(enumerate(row))).score for row in part[-20:]]
            load(model.save())
        return scores

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(feed, range(4))) == [expected[rows[:, 0] == key].tolist() for key in range(4)]


def test_an_established_key_outlives_a_flood_of_keys_seen_once():
    model = small(max_keys=100)
    visit(model, ["old"] * 300 + list(range(20_000)))
    assert "old" in model.keys and model.keys[-1] == "19999"


def test_new_keys_replace_established_ones_that_are_long_gone():
    model = small(max_keys=20)
    visit(model, [*range(20)] * 400 + [*range(20, 40)] * 200)
    assert sorted(map(int, model.keys)) == [*range(20, 40)]


@pytest.mark.parametrize("share", [0.001, 0.02])
@pytest.mark.parametrize("name", ["lof", "stream"])
def test_contamination_is_a_share_of_all_keys_rows(name, share):
    rng = np.random.default_rng(0)
    cards = (600 * rng.random(50_000) ** 2).astype(int)
    X = np.c_[cards, rng.lognormal(cards % 4, 0.6), rng.normal(size=len(cards))]
    found = PerKey(DETECTORS[name](contamination=share), 0).detect_many(X)
    assert share / 1.5 < found.is_outlier.mean() < share * 1.5
    assert np.array_equal(found.is_outlier, found.ready & (found.score > found.threshold))
    assert all(found.reasons[found.is_outlier])


@pytest.mark.parametrize("form", [list, pd.DataFrame])
def test_a_key_of_several_fields(form):
    pairs = [("north", 1), ("north", 2), ("north,1", ""), ("south", 1)]
    rows = [{"site": site, "pump": pump, "x": i * i % 11} for i in range(9) for site, pump in pairs]
    model = PerKey(LocalOutlierFactor(2), ["site", "pump"])
    assert model.detect_many(form(rows), errors="mark").error_field.tolist() == [None, None, "pump", None] * 9
    model = load(model.save())
    assert model.keys == [("north", "1"), ("north", "2"), ("south", "1")]
    assert model.window_outliers(1, ("south", 1))[0].row.items() >= {"site": "south", "pump": "1"}.items()
    model.forget(("north", 2))
    assert len(model.keys) == 2 and model.roles == {"pump": "key", "site": "key", "x": "number"}
    with pytest.raises(ValueError, match=r"tuple \(site, pump\)"):
        model.forget("north")


def test_a_seed_gives_up_its_keys_one_at_a_time():
    seed, model = small(), small()
    visit(seed, "ab" * 9)
    shared, keys, _ = seed.checkpoint()
    model.restore(shared, {}, partial=True)
    model.adopt({"b": keys["b"]})
    assert model.keys == list(model.checkpoint().changed) == ["b"]
    assert model.score_one({"key": "b", "x": 3}) == seed.score_one({"key": "b", "x": 3})


FORK_WHILE_SCORING = """
import os, threading, numpy as np, streamlof
model, X = streamlof.StreamLOF(), np.random.default_rng(0).normal(size=(5000, 3))
model.learn_many(X)
def score():
    while True:
        model.detect_many(X)
threading.Thread(target=score, daemon=True).start()
for _ in range(5):
    if not (child := os.fork()):
        os._exit(int(not model.detect_many(X[:9]).ready.all()))
    assert os.waitpid(child, 0)[1] == 0
os._exit(0)
"""


def test_a_fork_while_another_thread_scores():
    assert subprocess.run([sys.executable, "-c", FORK_WHILE_SCORING], timeout=200).returncode == 0
