"""Memory follows the rows held. tracemalloc sees the engine's arrays as well as Python's objects."""

import gc
import tracemalloc

import numpy as np
import pytest
from generated import DETECTORS, MAIN_DETECTORS

from streamlof import LocalOutlierFactor, Monitor, PerKey, StreamLOF, load, warm_up

ROWS = 4000
ONE_NUMBER_A_ROW = 8 * ROWS


def held_after(*steps):
    """The bytes held after each step."""
    warm_up()
    tracemalloc.start()
    try:
        held = []
        for step in steps:
            step()
            gc.collect(1)
            held.append(tracemalloc.get_traced_memory()[0])
        return held
    finally:
        tracemalloc.stop()


def growth(model, event):
    """The bytes gained over a third stretch of rows, half of them given one by one.

    By then the bounded cache of texts is full.
    """
    rng = np.random.default_rng(0)

    def feed():
        for _ in range(ROWS // 200):
            model.detect_many([event(rng) for _ in range(100)])
            for _ in range(100):
                model.detect_one(event(rng))

    _, second, third = held_after(feed, feed, feed)
    return third - second


def reading(rng):
    return {"x": rng.random(), "y": rng.random()}


@pytest.mark.parametrize("name", MAIN_DETECTORS)
def test_memory_is_flat_once_the_window_is_full(name):
    assert growth(DETECTORS[name](), reading) < ONE_NUMBER_A_ROW / 2


def test_a_model_that_keeps_every_row_would_fail():
    assert growth(LocalOutlierFactor(5, 10**6), reading) > ONE_NUMBER_A_ROW


def test_unique_ids_take_no_memory():
    model = DETECTORS["lof"]()
    assert growth(model, lambda rng: {"x": rng.random(), "ref": f"r{rng.random()}"}) < ONE_NUMBER_A_ROW / 2


def test_evicted_keys_leave_nothing_behind():
    model = PerKey(DETECTORS["lof"](), "key", max_keys=20)
    assert growth(model, lambda rng: {"x": rng.random(), "key": f"k{rng.random()}"}) < ONE_NUMBER_A_ROW / 2


@pytest.mark.parametrize("detector", [LocalOutlierFactor, StreamLOF])
def test_a_key_takes_memory_for_its_rows_and_not_for_its_window(detector):
    rows = np.column_stack([np.arange(4000) % 100, np.random.default_rng(1).normal(size=(4000, 10))])
    small, large = (PerKey(detector(window_size=size), 0, fallback=False) for size in (100, 10**6))
    small.clone().detect_many(rows)  # whatever is imported on first use
    first, both = held_after(lambda: small.detect_many(rows), lambda: large.detect_many(rows))
    assert both - first == pytest.approx(first, rel=0.1)


@pytest.mark.parametrize("detector", [LocalOutlierFactor, StreamLOF])
def test_a_young_key_takes_under_three_times_the_bytes_of_its_numbers(detector):
    keys, rows = 500, 20
    X = np.column_stack(
        [np.arange(keys * rows) % keys, np.random.default_rng(2).normal(size=(keys * rows, 10))]
    )
    model = PerKey(detector(), 0, fallback=False)
    model.clone().detect_many(X)
    learnt, saved = held_after(lambda: model.detect_many(X), model.save)
    assert max(learnt, saved) < 3 * X[:, 1:].nbytes


def test_watching_a_young_key_takes_about_as_much_again_as_its_model():
    keys, rows = 500, 20
    X = np.column_stack(
        [np.arange(keys * rows) % keys, np.random.default_rng(3).normal(size=(keys * rows, 10))]
    )
    model = PerKey(StreamLOF(), 0, fallback=False)
    monitor, loaded = Monitor(model.clone()), []
    load(monitor.clone().save()).detect_many(X)
    (alone,) = held_after(lambda: model.detect_many(X))
    watched = held_after(lambda: monitor.detect_many(X), monitor.save, lambda: monitor.tune(sensitivity=0.6))
    snapshot = monitor.save()
    watched += held_after(lambda: loaded.append(load(snapshot)))
    assert max(watched) < 2.3 * alone
    assert len(snapshot) < 2.3 * len(model.save())
