"""Windows large enough for the box index, which gives way to a plain scan where it cannot prune."""

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from streamlof import Fields, LocalOutlierFactor, NaturalNeighbors, load
from streamlof.engine.neighbours.search import BOXED_FROM

pytestmark = pytest.mark.oracle
SIZE = BOXED_FROM + 250


def drifting(rng, count):
    return rng.normal(size=(count, 2)).cumsum(axis=0)


def clustered(rng, count):
    cluster = rng.integers(0, 12, count)
    spread = 10 ** rng.uniform(-3, 0, 12)[cluster, None] * np.where(rng.random((count, 1)) < 0.01, 1e4, 1)
    return rng.normal(0, 30, (12, 3))[cluster] + rng.normal(size=(count, 3)) * spread


def quantised(rng, count):
    """Ties everywhere, and one row that repeats more than k times."""
    return rng.integers(0, 250, (count, 2)) * (rng.random((count, 1)) > 0.02).astype(float)


def categorical(rng, count):
    return np.column_stack([rng.integers(0, 6, count), rng.normal(0, 5, (count, 2))])


def hard_to_prune_for_a_while(rng, count):
    """Two features matter, then all sixteen, then two again."""
    rows = rng.normal(size=(count, 16))
    rows[: count // 4, 2:] = rows[count // 2 :, 2:] = 0
    return rows


@pytest.mark.parametrize(
    ("shape", "metric", "stops"),
    [
        (drifting, "euclidean", [4 * SIZE]),
        (clustered, "manhattan", [SIZE + 500, 3 * SIZE]),
        (quantised, "chebyshev", [3 * SIZE]),
        (quantised, "euclidean", [2 * SIZE]),
        (categorical, "euclidean", [3 * SIZE]),
        (hard_to_prune_for_a_while, "euclidean", [3 * SIZE, 6 * SIZE]),
    ],
)
def test_lof(shape, metric, stops):
    rows = shape(np.random.default_rng(0), stops[-1] + 40)
    categories = [0] if shape is categorical else []
    model = LocalOutlierFactor(8, SIZE, metric=metric, fields=Fields(categorical=categories))
    for start, stop in zip([0, *stops], stops, strict=False):
        model.detect_many(rows[start:stop])
        window, new = naive.Window(rows[stop - SIZE : stop], metric, categories), rows[stop : stop + 40]
        assert len(np.unique(window.rows, axis=0)) > BOXED_FROM
        assert_allclose(model.score_many(new), window.new_lof(new, 8), rtol=1e-9)
        assert_allclose(model.window_scores(), window.lof(8), rtol=1e-9)


@pytest.mark.parametrize(("shape", "factor"), [(clustered, "nanof"), (quantised, "nof")])
def test_natural_neighbours(shape, factor):
    rows = shape(np.random.default_rng(1), 2 * SIZE)
    model = NaturalNeighbors(SIZE, factor)
    model.detect_many(rows)
    window = naive.Window(rows[-SIZE:])
    assert model.eigenvalue == window.eigenvalue()
    assert_array_equal(model.graph().toarray(), window.graph(model.eigenvalue))
    assert_allclose(model.window_scores(), window.factors(factor), rtol=1e-9)


def test_a_time_window_that_shrinks_and_grows_past_the_index():
    rng = np.random.default_rng(2)
    times = np.cumsum(np.repeat([1.0, 3.0, 1.0], 2 * SIZE))
    rows = drifting(rng, len(times))
    model = LocalOutlierFactor(8, None, window_duration=SIZE)
    for start, stop in (0, 2 * SIZE + 900), (2 * SIZE + 900, 6 * SIZE):
        model.detect_many(rows[start:stop], times[start:stop])
        window = naive.Window(rows[naive.held(times[:stop], len(times), SIZE)])
        assert_allclose(model.window_scores(), window.lof(8), rtol=1e-9)


@pytest.mark.parametrize("shape", [drifting, clustered, quantised, hard_to_prune_for_a_while])
@pytest.mark.parametrize("detector", [LocalOutlierFactor, NaturalNeighbors])
def test_rebuilding_the_index_changes_no_bit(detector, shape):
    model, rebuilt = detector(window_size=SIZE), detector(window_size=SIZE)
    for part in np.array_split(shape(np.random.default_rng(3), 3 * SIZE), 7):
        rebuilt = load(rebuilt.save())
        found, again = model.detect_many(part), rebuilt.detect_many(part)
        assert_array_equal(found.score, again.score)
        assert_array_equal(found.threshold, again.threshold)
