"""NaturalNeighbors against a from-scratch search, after every arrival and expiry."""

import naive
import numpy as np
import pytest
from generated import METRICS, SHAPES, as_dicts, bursty_times
from numpy.testing import assert_allclose, assert_array_equal

from streamlof import NaturalNeighbors

pytestmark = pytest.mark.oracle
FACTORS = ["lof", "nof", "nanof"]


def check_window(model, window, factor):
    eigenvalue = window.eigenvalue()
    assert model.eigenvalue == eigenvalue
    graph, factors = window.graph(eigenvalue), window.factors(factor)
    assert_array_equal(model.graph().toarray(), graph)
    assert_allclose(model.window_scores(), factors, rtol=1e-9)
    ranked = model.window_outliers(len(window))
    alone = np.flatnonzero(~graph.any(axis=1)).tolist()
    assert sorted(outlier.position for outlier in ranked[: len(alone)]) == alone
    assert [outlier.kind for outlier in ranked] == ["global"] * len(alone) + ["local"] * (
        len(window) - len(alone)
    )


def follow(rows, size, factor, metric, times=None, duration=None, reads=1.0):
    """Check each arrival's score and kind and, after a share of `reads` of them, the whole window."""
    # A threshold this low flags every row that scores above 0, which then has a kind to check.
    model = NaturalNeighbors(size, factor, metric=metric, window_duration=duration, threshold=1e-9)
    stamps = np.zeros(len(rows)) if times is None else times
    rng, ready_rows = np.random.default_rng(0), min(10, size)
    window, scoring, since_refresh = [], None, 0
    for i, x in enumerate(as_dicts(rows)):
        found = model.detect_one(x, None if times is None else times[i])
        assert found.ready == (len(window) >= ready_rows)
        expected = window.new_factors([rows[i]], factor, *scoring)[0] if found.ready else 0.0
        assert found.score == pytest.approx(expected, rel=1e-9), f"row {i}"
        if found.is_outlier:
            assert found.kind == ("local" if len(window.new_edges(rows[i], scoring[0])) else "global"), (
                f"row {i}"
            )
        window = naive.Window(rows[naive.held(stamps[: i + 1], size, duration)], metric)
        since_refresh += 1
        if len(window) < ready_rows:
            scoring = None
        elif scoring is None or since_refresh * 10 >= len(window):
            scoring, since_refresh = window.search(factor), 0
        if len(window) > 1 and rng.random() < reads:
            check_window(model, window, factor)


@pytest.mark.parametrize("factor", FACTORS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("metric", METRICS)
def test_count_window(shape, factor, metric):
    rng = np.random.default_rng([FACTORS.index(factor), METRICS.index(metric)])
    follow(shape(rng, 80), 24, factor, metric)


@pytest.mark.parametrize("factor", FACTORS)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_window_that_is_seldom_read(shape, factor):
    follow(shape(np.random.default_rng(1), 260), 90, factor, "euclidean", reads=0.04)


@pytest.mark.parametrize("factor", FACTORS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("size", [2, 3, 6])
def test_tiny_window(shape, factor, size):
    follow(shape(np.random.default_rng(size), 30), size, factor, "manhattan")


@pytest.mark.parametrize("factor", FACTORS)
@pytest.mark.parametrize("shape", SHAPES)
def test_time_window_with_mass_expiry(shape, factor):
    rng = np.random.default_rng(2)
    follow(shape(rng, 250), 40, factor, "euclidean", bursty_times(rng, 250), duration=30, reads=0.3)


@pytest.mark.parametrize("factor", FACTORS)
def test_lists_deepen_for_many_features(factor):
    rows = np.random.default_rng(3).normal(size=(700, 30))
    model = NaturalNeighbors(300, factor)
    for stop in 350, 700:
        model.detect_many(rows[stop - 350 : stop])
        check_window(model, naive.Window(rows[stop - 300 : stop]), factor)


def test_a_chain_of_ever_wider_gaps_needs_a_round_for_each_row():
    rows = 2.0 ** np.arange(45)[:, None]
    model = NaturalNeighbors()
    model.detect_many(rows)
    assert model.eigenvalue == 44
    check_window(model, naive.Window(rows), "lof")
