"""What the speed benchmarks share: rows, a race between contenders, and Markdown tables."""

import gc
import statistics
import time

import numpy as np
import polars as pl
from river import anomaly

WARM_UP, TIMED, PARTS = 15_000, 30_000, 6

clock = time.perf_counter
rng = np.random.default_rng(0)


def uniform(rows=WARM_UP + TIMED, features=10):
    return rng.random((rows, features))


def frame(X, **more):
    return pl.DataFrame(X, schema=[f"x{j}" for j in range(X.shape[1])]).with_columns(**more)


def seconds(work, *args):
    start = clock()
    work(*args)
    return clock() - start


def race(contenders, warm_up=WARM_UP):
    """Microseconds a row for each of `{name: (work, rows)}`: the median over parts of its rows.

    Contenders take turns, part by part, so that a machine's changing pace is the same for all.
    """
    gc.collect()
    gc.freeze()  # the benchmark's own lists of rows would be collected at a contender's expense
    costs = {name: [] for name in contenders}
    for work, rows in contenders.values():
        if warm_up:
            work(rows[:warm_up])
    for part in range(PARTS):
        for name, (work, rows) in contenders.items():
            size = (len(rows) - warm_up) // PARTS
            start = warm_up + part * size
            costs[name].append(seconds(work, rows[start : start + size]) / size * 1e6)
    gc.unfreeze()
    return {name: statistics.median(parts) for name, parts in costs.items()}


def micros(work, rows, warm_up=0):
    return race({work: (work, rows)}, warm_up)[work]


def score_then_learn(model):
    def loop(rows):
        for x in rows:
            model.score_one(x)
            model.learn_one(x)

    return loop


def each(call):
    def loop(rows):
        for x in rows:
            call(x)

    return loop


def half_space_trees(X):
    """River's default, as a contender. Its features must lie between 0 and 1; scaling them is not timed."""
    X = np.nan_to_num(X)
    scaled = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    return score_then_learn(anomaly.HalfSpaceTrees(seed=0)), frame(scaled).to_dicts()


def table(*columns):
    print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")


def line(*cells):
    shown = (
        cell if isinstance(cell, str) else f"{cell:,.{0 if cell >= 100 else 1 if cell >= 5 else 2}f}"
        for cell in cells
    )
    print(f"| {' | '.join(shown)} |", flush=True)
