"""Generated streams that stand for what sensors and payments really do."""

import numpy as np

ROWS, WARM_UP = 20_000, 1_000
HALF = ROWS // 2
STEPS = np.arange(ROWS, dtype=float).reshape(-1, 1)

CLEAN = {
    "one feature": lambda rng: rng.standard_normal((ROWS, 1)),
    "two features": lambda rng: rng.standard_normal((ROWS, 2)),
    "thirty features": lambda rng: rng.standard_normal((ROWS, 30)),
    "uniform": lambda rng: rng.uniform(size=(ROWS, 3)),
    "whole numbers": lambda rng: np.rint(rng.standard_normal((ROWS, 3))),
    "constant": lambda rng: np.full((ROWS, 2), -3.5),
}
DRIFTS = {
    "slow ramp": lambda rng: 0.002 * STEPS,
    "steep ramp": lambda rng: 0.01 * STEPS,
    "random walk": lambda rng: rng.normal(0, 0.1, (ROWS, 3)).cumsum(axis=0),
    "daily cycle": lambda rng: 10 * np.sin(0.0025 * STEPS + [0, 1, 2]),
}


def directions(rng, count, features):
    arrows = rng.standard_normal((count, features))
    return arrows / np.sqrt((arrows**2).sum(axis=1))[:, None]


def spiked(rng, level=0.0):
    """Three noisy features about a level, and which 100 rows were thrown ten deviations off it."""
    X = level + rng.standard_normal((ROWS, 3))
    thrown = WARM_UP + rng.permutation(ROWS - WARM_UP)[:100]
    X[thrown] += 10 * directions(rng, 100, 3)
    return X, np.isin(np.arange(ROWS), thrown)


def as_rows(X, names):
    return [dict(zip(names, row, strict=True)) for row in X.tolist()]
