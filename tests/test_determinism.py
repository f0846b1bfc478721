"""Results depend on the settings and the rows learnt, in order, and on nothing else."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from generated import DETECTORS, MAIN_DETECTORS, SHAPES, as_dicts, bits, bursty_times, payments, random_cuts

from streamlof import Fields, PerKey, StreamLOF, load

pytestmark = pytest.mark.oracle

TIMED = Fields(time="time", log=["amount"], cyclic={"time": "day"}, gap=True)
ON_PAYMENTS = {
    "lof": lambda: DETECTORS["lof"](),
    "natural": lambda: DETECTORS["natural"](fields=TIMED, window_duration=9000, contamination=0.1),
    "stream": lambda: DETECTORS["stream"](fields=TIMED, contamination=0.1),
    "shingled": lambda: StreamLOF(50, shingle=3, fields=Fields(features=["amount", "lat", "tip"])),
    "keyed": lambda: PerKey(DETECTORS["stream"](fields=TIMED), "card"),
    "evicting": lambda: PerKey(
        DETECTORS["lof"](fields=TIMED, threshold=1.1), "card", max_keys=3, max_idle=2500
    ),
}
FORMS = {"dicts": list, "pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.Table.from_pylist}


@pytest.fixture(params=SHAPES)
def rows(request):
    return request.param(np.random.default_rng(0), 400)


@pytest.fixture(params=[None, 30], ids=["by count", "by time"])
def duration(request):
    return request.param


TIMES = bursty_times(np.random.default_rng(1), 400)


def looped(model, events, times=None):
    times = [None] * len(events) if times is None else times
    return bits(model.detect_one(x, t) for x, t in zip(events, times, strict=True))


@pytest.mark.parametrize("name", DETECTORS)
def test_arrays_in_any_batches_equal_the_loop(name, rows, duration):
    lone, model = DETECTORS[name](window_duration=duration), DETECTORS[name](window_duration=duration)
    expected = looped(lone, [dict(enumerate(row)) for row in rows.tolist()], TIMES)
    cuts = random_cuts(np.random.default_rng(2), len(rows))
    assert [found for cut in cuts for found in bits(model.detect_many(rows[cut], TIMES[cut]))] == expected


@pytest.mark.parametrize("name", DETECTORS)
def test_learning_in_any_batches_equals_detecting(name, rows, duration):
    events = as_dicts(rows)
    detecting, one, many = (DETECTORS[name](window_duration=duration) for _ in range(3))
    for cut in random_cuts(np.random.default_rng(3), len(rows)):
        detecting.detect_many(events[cut], TIMES[cut])
        many.learn_many(events[cut], TIMES[cut])
        for x, t in zip(events[cut], TIMES[cut], strict=True):
            one.learn_one(x, t)
        assert many.save() == one.save() == detecting.save()


@pytest.mark.parametrize("name", DETECTORS)
def test_rebuilding_the_graph_at_every_row_changes_no_bit(name, rows, duration):
    events, times = as_dicts(rows[:200]), TIMES[:200]
    expected = looped(DETECTORS[name](window_duration=duration), events, times)
    model = DETECTORS[name](window_duration=duration)
    for x, t, found in zip(events, times, expected, strict=True):
        model = load(model.save())
        assert repr(model.detect_one(x, t)) == found


@pytest.mark.parametrize("name", DETECTORS)
def test_reading_at_random_moments_changes_no_later_bit(name, rows, duration):
    events, rng = as_dicts(rows), np.random.default_rng(4)
    expected = looped(DETECTORS[name](window_duration=duration), events, TIMES)
    model = DETECTORS[name](window_duration=duration)
    reads = [
        lambda x: model.score_one(x),
        lambda x: model.explain_one(x),
        lambda x: model.score_many([x, events[0]]),
        lambda x: model.detect_many([x], learn=False),
        lambda x: model.window_scores(),
        lambda x: model.window_outliers(),
        lambda x: getattr(model, "eigenvalue", None),
        lambda x: hasattr(model, "graph") and model.graph(),
    ]
    for x, t, found in zip(events, TIMES, expected, strict=True):
        while rng.random() < 0.4:
            reads[rng.integers(len(reads))](x if rng.random() < 0.5 else events[rng.integers(len(events))])
        assert repr(model.detect_one(x, t)) == found


@pytest.mark.parametrize("name", DETECTORS)
def test_every_way_of_scoring_gives_the_same_bits(name, rows):
    model, events = DETECTORS[name](), as_dicts(rows)
    for start in range(0, len(events), 50):
        part = events[start : start + 50]
        scores = [model.score_one(x) for x in part]
        assert model.score_many(part).tolist() == scores
        assert model.detect_many(part, learn=False).score.tolist() == scores
        assert [model.score_one(x) == model.detect_one(x).score for x in part] == [True] * len(part)


@pytest.mark.parametrize("name", MAIN_DETECTORS)
def test_a_batch_scored_on_several_threads_equals_small_ones(name):
    model, rows = DETECTORS[name](), np.random.default_rng(5).normal(size=(21_000, 2))
    model.learn_many(rows[:300])
    parts = [model.score_many(part) for part in np.array_split(rows, 5)]
    assert model.score_many(rows).tolist() == np.concatenate(parts).tolist()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ON_PAYMENTS)
def test_mixed_fields_in_any_form_and_batches_equal_the_loop(name, form):
    events, lone, model = payments(0, 400), ON_PAYMENTS[name](), ON_PAYMENTS[name]()
    expected, table = looped(lone, events), FORMS[form](events if form != "polars" else pd.DataFrame(events))
    cuts = random_cuts(np.random.default_rng(6), len(events))
    assert [found for cut in cuts for found in bits(model.detect_many(table[cut]))] == expected
    assert any("Reason" in found for found in expected)
    assert model.save() == lone.save()
    assert model.score_many(table).tolist() == [lone.score_one(x) for x in events]


@pytest.mark.parametrize("name", ON_PAYMENTS)
def test_mixed_fields_learnt_at_once_equal_the_loop(name):
    events, lone, model = payments(1, 400), ON_PAYMENTS[name](), ON_PAYMENTS[name]()
    looped(lone, events)
    model.learn_many(pa.Table.from_pylist(events))
    assert model.save() == lone.save()


@pytest.mark.parametrize("name", ON_PAYMENTS)
def test_the_order_of_keys_and_the_spelling_of_missing_change_no_bit(name):
    events, rng = payments(2, 300), np.random.default_rng(7)
    shuffled = [{k: x[k] for k in rng.permutation(list(x)).tolist() if x[k] is not None} for x in events]
    lone, model = ON_PAYMENTS[name](), ON_PAYMENTS[name]()
    assert looped(model, shuffled) == looped(lone, events)
    assert model.save() == lone.save()


@pytest.mark.parametrize("again", [lambda m: load(m.save()), lambda m: pickle.loads(pickle.dumps(m))])
@pytest.mark.parametrize("name", ON_PAYMENTS)
def test_mixed_fields_saved_at_any_row_continue_with_the_same_bits(name, again):
    events, model = payments(3, 220), ON_PAYMENTS[name]()
    for i, (x, found) in enumerate(zip(events, looped(ON_PAYMENTS[name](), events), strict=True)):
        model = again(model) if i < 40 or i % 7 == 0 else model
        assert repr(model.detect_one(x)) == found


@pytest.mark.parametrize(
    "settings", [{}, {"shingle": 3}, {"window_duration": 900}, {"contamination": 0.02}], ids=str
)
def test_a_long_drifting_stream_saved_and_read_between_batches_equals_the_loop(settings):
    """StreamLOF's sampling, recent window and vanishing fields take thousands of rows to show."""
    rng, count = np.random.default_rng(8), 5000
    rows = rng.normal(size=(count, 3)).cumsum(axis=0) + 60 * (rng.random((count, 3)) < 0.003)
    rows[:700, 2] = rows[2000:3200, 2] = np.nan
    times = np.cumsum(rng.choice([1, 2000], count, p=[0.9995, 0.0005]))
    lone, model = (StreamLOF(200, memory=1000, **settings) for _ in range(2))
    events = as_dicts(rows)
    expected, found = looped(lone, events, times), []
    for cut in random_cuts(rng, count):
        found += bits(model.detect_many(events[cut], times[cut]))
        model = load(model.save()) if rng.random() < 0.5 else model
        model.window_outliers(), model.explain_one(events[rng.integers(count)])
    assert found == expected and any("Reason" in row for row in found)
    assert model.save() == lone.save()
