"""The compiled recipe gives the scores and thresholds of the plain one."""

import numpy as np
import pytest
from naive_stream_lof import NaiveStreamLOF
from scipy.signal import lfilter

from streamlof import StreamLOF

ROWS = 1500
COURSES = {
    "noise": lambda rng: rng.standard_normal((ROWS, 3)),
    "heavy tails": lambda rng: rng.lognormal(size=(ROWS, 4)),
    "slow noise": lambda rng: lfilter([0.3], [1, -0.95], rng.standard_normal((ROWS, 2)), axis=0),
    "random walk": lambda rng: rng.normal(rng.normal(0, 0.2, (ROWS, 3)).cumsum(axis=0)),
    "clusters": lambda rng: rng.normal(rng.standard_normal((8, 6))[rng.integers(8, size=ROWS)], 0.05),
}


@pytest.mark.parametrize("course", COURSES)
def test_every_score_and_threshold_matches(course):
    rng = np.random.default_rng(len(course))
    X = COURSES[course](rng)
    X[60:100] += 30  # outlasts the guard of a young model
    X[300::150, 0] += 12
    X[800:900] = rng.normal(X[800] + 6, 0.01, X[800:900].shape)
    found, naive = StreamLOF(120, memory=600).detect_many(X), NaiveStreamLOF(120, 600)
    expected = [naive.detect(x) for x in X]
    assert found.ready.tolist() == [pair is not None for pair in expected]
    np.testing.assert_allclose(np.c_[found.score, found.threshold][30:], expected[30:], rtol=1e-6)
    assert 0 < found.is_outlier.mean() < 0.2
