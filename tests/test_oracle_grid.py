"""The coarse grid rules out no neighbour, whatever the rows' magnitudes, weights and caps."""

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose

from streamlof.engine.arrays import floats, ints
from streamlof.engine.jit.compiler import entry
from streamlof.engine.jit.structs import Floats, Table
from streamlof.engine.neighbours.graph import probe
from streamlof.engine.neighbours.metric import CHEBYSHEV, EUCLIDEAN, MANHATTAN, NO_CAP
from streamlof.engine.neighbours.window import admit, new_window, ready_graph, rearrange_window, reweigh
from streamlof.engine.scores.density import lof

pytestmark = pytest.mark.oracle
METRICS = {"euclidean": EUCLIDEAN, "manhattan": MANHATTAN, "chebyshev": CHEBYSHEV}
SIZE, K, ROWS = 150, 4, 900


@entry
def stream_scores(rows: Table, scales: Table, metric: int) -> Floats:
    """Each row's LOF on arrival. No detector lets its caller choose the weights and the caps."""
    window, scores = new_window(SIZE, metric, 2.0), floats(len(rows), 0.0)
    sources = ints(len(scales))
    for column in range(len(scales)):
        sources[column] = -1
    rearrange_window(window, sources, rows[0])
    for column in range(len(scales)):
        reweigh(window, column, scales[column, 0], scales[column, 1])
    for i in range(len(rows)):
        if i >= SIZE:
            ready_graph(window, K)
            scores[i] = lof(window.graph, probe(window.graph, rows[i]), 0)
        admit(window, rows[i], 0.0)
    return scores


def check(rows, metric, scales=None):
    scales = np.array([(1.0, NO_CAP)] * rows.shape[1] if scales is None else scales)
    scores = stream_scores.call(rows, scales, METRICS[metric])
    for i in range(SIZE, len(rows), 7):
        window = naive.Window(rows[i - SIZE : i], metric, scales=scales)
        assert_allclose(scores[i], window.new_lof([rows[i]], K)[0], rtol=1e-9, err_msg=f"row {i}")


def noise(rng, width=3):
    return rng.normal(size=(ROWS, width))


def sometimes(rng, share):
    return rng.random((ROWS, 1)) < share


SHAPES = {
    "a billion, give or take one": lambda rng: 1e9 + noise(rng),
    "at the edge of the grid": lambda rng: noise(rng) + 10 ** np.linspace(10, 14, 3),
    "at the edge of a float's digits": lambda rng: 2.0**52 + np.rint(30 * noise(rng)),
    "tiny": lambda rng: 1e-120 * noise(rng),
    "huge": lambda rng: 1e140 * noise(rng),
    "tiny beside huge": lambda rng: noise(rng) * np.where(sometimes(rng, 0.5), 1e-60, 1e60),
    "drifting": lambda rng: noise(rng) + 50 * np.arange(ROWS)[:, None],
    "shrinking": lambda rng: noise(rng) * 0.97 ** np.arange(ROWS)[:, None],
    "growing": lambda rng: noise(rng) * 1.03 ** np.arange(ROWS)[:, None],
    "a cluster a few steps wide": lambda rng: noise(rng) * np.where(sometimes(rng, 0.3), 3e-3, 1),
    "far enough to wrap round": lambda rng: noise(rng, 1) + 1e4 * rng.integers(12, size=(ROWS, 1)),
    "heavy tails": lambda rng: np.exp(4 * noise(rng, 2)),
    "ties": lambda rng: np.rint(2 * noise(rng)),
    "wide clusters whose sums overflow": lambda rng: noise(rng, 70) + 40 * rng.integers(6, size=(ROWS, 1)),
    "wide": lambda rng: noise(rng, 41) * np.where(sometimes(rng, 0.3), 3e-3, 1),
}


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shape", SHAPES)
def test_plain_columns(shape, metric):
    check(SHAPES[shape](np.random.default_rng(0)), metric)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shape", SHAPES)
def test_weights_that_round(shape, metric):
    rng = np.random.default_rng(1)
    rows = SHAPES[shape](rng)
    check(rows, metric, [(weight, NO_CAP) for weight in rng.uniform(0.1, 3, rows.shape[1])])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("cap", [1e-4, 0.01, 0.4, 300.0])
def test_caps_categories_and_columns_left_out(cap, metric):
    rng = np.random.default_rng(2)
    rows = noise(rng, 5) * [1e-100, 1e100, 1, 1, 1e140] * np.where(sometimes(rng, 0.3), 3e-3, 1)
    rows[:, 3] = rng.integers(3, size=ROWS)
    check(rows, metric, [(1e100, NO_CAP), (1e-100, 2.0), (7.0, cap), (cap, cap), (0.0, NO_CAP)])
