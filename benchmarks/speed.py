"""Speed of every detector and interface, as ratios to peers timed in the same run.

    python benchmarks/speed.py [SECTION ...]

Unless a line says otherwise: Gaussian rows of 10 features, a full window of 1,000, k = 20, one core.
Each figure is the median over consecutive parts of one stream.
"""

import gc
import statistics
import sys
import time
from contextlib import contextmanager

import numba
import numpy as np
import pandas as pd
import polars as pl
from river import anomaly, datasets, neighbors
from sklearn.neighbors import LocalOutlierFactor as BatchLOF

import streamlof
from streamlof import LocalOutlierFactor, NaturalNeighbors, PerKey, StreamLOF

DETECTORS = LocalOutlierFactor, NaturalNeighbors, StreamLOF
PARTS = 5
rng = np.random.default_rng()


def gaussian(rows, features=10):
    return rng.standard_normal((rows, features))


def frame(X, **more):
    return pl.DataFrame(X, schema=[f"x{j}" for j in range(X.shape[1])]).with_columns(**more)


def seconds(work, *args):
    start = time.perf_counter()
    work(*args)
    return time.perf_counter() - start


def micros(work, rows, warm_up=0):
    """Microseconds a row that `work` takes on slices of `rows`, after it has had the first few."""
    work(rows[:warm_up])
    size = (len(rows) - warm_up) // PARTS
    parts = [rows[start : start + size] for start in range(warm_up, warm_up + PARTS * size, size)]
    return statistics.median(seconds(work, part) for part in parts) / size * 1e6


def score_then_learn(model):
    def loop(rows):
        for x in rows:
            model.score_one(x)
            model.learn_one(x)

    return loop


def each(call):
    return lambda rows: [call(x) for x in rows] and None


@contextmanager
def cores(count):
    before, numba.config.NUMBA_NUM_THREADS = numba.config.NUMBA_NUM_THREADS, count
    yield
    numba.config.NUMBA_NUM_THREADS = before


def table(*columns):
    print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")


def line(*cells):
    shown = (
        cell if isinstance(cell, str) else f"{cell:,.{0 if cell >= 100 else 1 if cell >= 5 else 2}f}"
        for cell in cells
    )
    print(f"| {' | '.join(shown)} |", flush=True)


def half_space_trees(X):
    # It expects features between 0 and 1; scaling them beforehand keeps a scaler out of its time.
    rows = frame((X - X.min(axis=0)) / np.ptp(X, axis=0)).to_dicts()
    return micros(score_then_learn(anomaly.HalfSpaceTrees()), rows, 1000)


@numba.njit
def bare_scan(window, rows, distances):
    for row in rows:
        distances[:] = 0.0
        for j in range(len(row)):
            for i in range(len(distances)):
                distances[i] += (window[j, i] - row[j]) ** 2


def interfaces():
    X = gaussian(60_000)
    rows, trees = frame(X).to_dicts(), half_space_trees(X)
    river = anomaly.LocalOutlierFactor(20, neighbors.LazySearch(window_size=1000))
    each(river.learn_one)(rows[:1000])
    river_lof = micros(score_then_learn(river), rows[1000:1050])
    window, distances = np.ascontiguousarray(X[:1000].T), np.empty(1000)
    scan = micros(lambda part: bare_scan(window, part, distances), X, 10)
    print(f"\nµs a row: River's LOF {river_lof:,.0f}, HalfSpaceTrees {trees:.1f}, a bare scan {scan:.2f}")
    table("Detector", "Interface", "µs a row", "× HalfSpaceTrees", "× River's LOF", "Bare scans")
    for kind in DETECTORS:
        for name, work, given in [
            ("`score_one`, `learn_one`", score_then_learn(kind()), rows),
            ("`detect_one`", each(kind().detect_one), rows),
            ("`detect_many`, dicts", kind().detect_many, rows),
            ("`detect_many`, array", kind().detect_many, X),
            ("`detect_many`, pandas", kind().detect_many, pd.DataFrame(rows)),
            ("`detect_many`, polars", kind().detect_many, frame(X)),
        ]:
            cost = micros(work, given, 10_000)
            line(kind.__name__, name, cost, trees / cost, river_lof / cost, cost / scan)


def _mostly_repeats(rows):
    X = gaussian(rows)
    repeated = rng.random(rows) < 0.9
    X[repeated] = X[rng.integers(20, size=repeated.sum())]
    return X


def _shuttle():
    return np.array([list(x.values()) for x, _ in datasets.Shuttle()], float)


def shapes():
    """`detect_many` on arrays."""
    shuttle, rows = _shuttle(), 30_000
    sparse = np.where(rng.random((rows, 10)) < 0.02, np.nan, gaussian(rows))
    table("Rows", "Window", *(f"{kind.__name__}, µs" for kind in DETECTORS), "HalfSpaceTrees, µs")
    for name, X, window in [
        *((f"{d} features", gaussian(rows, d), 1000) for d in (1, 3, 10, 50, 200)),
        *(("10 features", gaussian(rows), window) for window in (100, 10_000)),
        *(("3 features", gaussian(window + 100_000, 3), window) for window in (10_000, 100_000)),
        ("3 features, drifting", gaussian(200_000, 3) + np.arange(200_000)[:, None] / 3000, 100_000),
        *(("Shuttle", shuttle, window) for window in (1000, 20_000)),
        ("90% repeats", _mostly_repeats(rows), 1000),
        ("a stuck sensor", np.repeat(gaussian(rows // 3000), 3000, axis=0), 1000),
        ("whole numbers", np.rint(gaussian(rows)), 1000),
        ("2% missing", sparse, 1000),
    ]:
        costs = [micros(kind(window_size=window).detect_many, X, window + 1000) for kind in DETECTORS]
        line(name, f"{window:,}", *costs, half_space_trees(np.nan_to_num(X[:10_000])))
    table("LocalOutlierFactor", "µs a row")
    for k in 5, 20, 50, 100:
        line(f"k = {k}", micros(LocalOutlierFactor(k).detect_many, gaussian(rows), 2000))
    timed = frame(gaussian(rows), t=rng.exponential(1, rows).cumsum())
    by_time = LocalOutlierFactor(20, None, window_duration=1000, fields=streamlof.Fields(time="t"))
    line("a time window of about 1,000 rows", micros(by_time.detect_many, timed, 2000))


def whole_windows():
    def ours(X):
        model = LocalOutlierFactor(20, len(X))
        model.learn_many(X)
        model.window_scores()

    table("`learn_many`, `window_scores`", "ms", "scikit-learn's `fit`, ms", "× scikit-learn")
    for rows, features in (1000, 10), (100_000, 3), (20_000, 10), (10_000, 100):
        runs = [
            [seconds(fit, X) for fit in (ours, BatchLOF(20).fit)] for X in [gaussian(rows, features)] * PARTS
        ]
        own, peer = np.median(runs, axis=0) * 1e3
        line(f"{rows:,} rows, {features} features", own, peer, peer / own)


def single_calls():
    rows = frame(gaussian(110_000)).to_dicts()
    table(
        "Detector",
        "`detect_one` p99, µs",
        "Longest, ms",
        "`explain_one`, µs",
        "`window_scores`, µs",
        "`save`, µs",
        "`load`, µs",
    )
    for kind in DETECTORS:
        model = kind()
        model.learn_many(rows[:10_000])
        waits = [seconds(model.detect_one, x) for x in rows[10_000:]]
        calls = [
            micros(each(model.explain_one), rows[:2000]),
            micros(each(lambda x, model=model: (model.learn_one(x), model.window_scores())), rows[:500]),
            micros(each(lambda _, model=model: model.save()), rows[:200]),
            micros(each(streamlof.load), [model.save()] * 200),
        ]
        line(kind.__name__, np.quantile(waits, 0.99) * 1e6, max(waits) * 1e3, *calls)


def keys():
    table(
        "1,000 keys of 300 rows or more", "Interface", "µs a row", "× the cost on one model", "× on two cores"
    )
    X = gaussian(800_000)
    keyed = frame(X, key=pl.Series(rng.integers(1000, size=len(X))).cast(str))
    for kind in LocalOutlierFactor, StreamLOF:
        costs = {}
        for count in 1, 2:
            model, lone = PerKey(kind(), "key"), kind()
            with cores(count):
                costs["`detect_many`", count] = micros(model.detect_many, keyed, 300_000)
                costs["`score_many`", count] = micros(model.score_many, keyed[:500_000])
        alone = (
            micros(lone.detect_many, frame(X[:300_000]), 2000),
            micros(lone.score_many, frame(X[:300_000])),
        )
        for name, cost in zip(("`detect_many`", "`score_many`"), alone, strict=True):
            line(kind.__name__, name, costs[name, 1], costs[name, 1] / cost, costs[name, 1] / costs[name, 2])
        loop = micros(each(model.detect_one), keyed[:50_000].to_dicts())
        line(
            kind.__name__,
            "`detect_one`",
            loop,
            loop / micros(each(lone.detect_one), frame(X[:50_000]).to_dicts()),
            "",
        )


SECTIONS = {section.__name__: section for section in (interfaces, shapes, whole_windows, single_calls, keys)}

if __name__ == "__main__":
    streamlof.warm_up()
    gc.disable()  # collecting the benchmark's own lists of rows would be charged to whoever ran then
    with cores(1):
        for name in sys.argv[1:] or SECTIONS:
            SECTIONS[name]()
            gc.collect()
