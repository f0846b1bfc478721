"""LocalOutlierFactor against the naive definitions, after every arrival and expiry."""

import naive
import numpy as np
import pytest
from generated import METRICS, SHAPES, as_dicts, bursty_times, smooth
from numpy.testing import assert_allclose

from streamlof import LocalOutlierFactor

pytestmark = pytest.mark.oracle


def follow(rows, k, size, metric, times=None, duration=None, reads=1.0):
    """Check each arrival's score and, after a share of `reads` of them, every score in the window.

    Reading the window completes every list, so rare reads leave more to the engine's lazy repairs.
    """
    model = LocalOutlierFactor(k, size, metric=metric, window_duration=duration)
    stamps = np.zeros(len(rows)) if times is None else times
    rng, window = np.random.default_rng(0), []
    for i, x in enumerate(as_dicts(rows)):
        found = model.detect_one(x, None if times is None else times[i])
        assert found.ready == (len(window) > k)
        expected = window.new_lof([rows[i]], k)[0] if found.ready else 0.0
        assert found.score == pytest.approx(expected, rel=1e-9), f"row {i}"
        window = naive.Window(rows[naive.held(stamps[: i + 1], size or len(rows), duration)], metric)
        if rng.random() < reads:
            expected = window.lof(k) if len(window) > k else np.zeros(len(window))
            assert_allclose(model.window_scores(), expected, rtol=1e-9, err_msg=f"after row {i}")


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("k", "size", "reads"), [(1, 2, 1), (2, 3, 1), (1, 9, 1), (4, 30, 1), (7, 70, 0.05)])
def test_count_window(shape, metric, k, size, reads):
    follow(shape(np.random.default_rng(size), 2 * size + 60), k, size, metric, reads=reads)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("size", "reads"), [(25, 1), (None, 0.1)])
def test_time_window_with_mass_expiry(shape, metric, size, reads):
    rng = np.random.default_rng(size or 0)
    follow(shape(rng, 250), 3, size, metric, bursty_times(rng, 250), duration=30, reads=reads)


@pytest.mark.parametrize("shape", SHAPES)
def test_lists_longer_than_a_vector(shape):
    follow(shape(np.random.default_rng(1), 260), 70, 110, "euclidean", reads=0.1)


@pytest.mark.parametrize("width", [1, 7, 33])
def test_any_number_of_features(width):
    follow(np.random.default_rng(width).normal(size=(90, width)), 4, 35, "euclidean")


@pytest.mark.parametrize("scale", [1e-100, 1e140])
@pytest.mark.parametrize("metric", METRICS)
def test_extreme_units(scale, metric):
    follow(smooth(np.random.default_rng(2), 70) * scale, 4, 30, metric)


def test_zero_and_negative_zero_are_one_row():
    follow(np.random.default_rng(3).choice([0.0, -0.0, 1.0], (80, 2)), 3, 30, "euclidean")


@pytest.mark.parametrize("metric", METRICS)
def test_unequal_categories_differ_by_one_unit(metric):
    rng = np.random.default_rng(4)
    rows = np.column_stack([rng.integers(0, 3, 120), rng.integers(0, 8, 120) / 4])
    model = LocalOutlierFactor(4, 40, metric=metric)
    for i, (colour, size) in enumerate(rows):
        score = model.detect_one({"colour": ["red", "green", "blue"][int(colour)], "size": size}).score
        if i > 4:
            before = naive.Window(rows[:i][-40:], metric, categories=[0])
            assert score == pytest.approx(before.new_lof([rows[i]], 4)[0], rel=1e-9)


def test_a_missing_value_takes_the_median_on_arrival_and_keeps_it():
    rng = np.random.default_rng(5)
    rows = smooth(rng, 120)
    rows[1:][rng.random((119, 3)) < 0.15] = np.nan
    rows = rows[~np.isnan(rows).all(axis=1)]  # a row with no value at all is neither scored nor learnt
    model, filled = LocalOutlierFactor(4, 30), rows.copy()
    for i, x in enumerate(as_dicts(rows)):
        score = model.detect_one(x).score
        if i:
            filled[i] = np.where(np.isnan(rows[i]), np.median(filled[:i][-30:], axis=0), rows[i])
        if i > 4:
            assert score == pytest.approx(naive.Window(filled[:i][-30:]).new_lof([filled[i]], 4)[0], rel=1e-9)


def test_a_new_field_is_back_filled_with_its_first_value():
    rows = smooth(np.random.default_rng(6), 40)
    model = LocalOutlierFactor(4, 50)
    model.learn_many([{"x1": b, "x2": c} for _, b, c in rows[:25]] + as_dicts(rows[25:]))
    rows[:25, 0] = rows[25, 0]
    assert_allclose(model.window_scores(), naive.Window(rows).lof(4), rtol=1e-9)
