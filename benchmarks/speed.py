"""Speed of every detector and interface, as ratios to peers timed in the same run.

    python benchmarks/speed.py [SECTION ...]

Unless a line says otherwise: 30,000 uniform rows of 10 features after 15,000 of warm-up, a window of
1,000, k = 20, one core.
"""

import argparse
import os
import time
from contextlib import contextmanager

import numba
import numpy as np
import pandas as pd
import polars as pl
import timing
from river import anomaly, datasets, neighbors
from sklearn.neighbors import LocalOutlierFactor as BatchLOF
from threadpoolctl import threadpool_limits
from timing import (
    TIMED,
    WARM_UP,
    each,
    frame,
    half_space_trees,
    line,
    micros,
    race,
    rng,
    score_then_learn,
    seconds,
    table,
    uniform,
)

import streamlof
from streamlof import LocalOutlierFactor, Monitor, NaturalNeighbors, PerKey, StreamLOF

DETECTORS = LocalOutlierFactor, NaturalNeighbors, StreamLOF
MODELS = *DETECTORS, Monitor
TREES = "HalfSpaceTrees"


@contextmanager
def cores(count):
    before, numba.config.NUMBA_NUM_THREADS = numba.config.NUMBA_NUM_THREADS, count
    with threadpool_limits(count):
        yield
    numba.config.NUMBA_NUM_THREADS = before


def gaussian(rows, features=10):
    return rng.standard_normal((rows, features))


def headline():
    table("Work", "µs a row", f"{TREES}, µs", f"× {TREES}")
    X, wide = uniform(), uniform(features=200)
    trees = half_space_trees(X)
    rows = trees[1]
    usual = {
        "LocalOutlierFactor, `score_one` and `learn_one`": (score_then_learn(LocalOutlierFactor()), rows),
        "LocalOutlierFactor, `detect_many`": (LocalOutlierFactor().detect_many, X),
        "NaturalNeighbors, `detect_many`": (NaturalNeighbors().detect_many, X),
        "StreamLOF, `score_one` and `learn_one`": (score_then_learn(StreamLOF()), rows),
        "StreamLOF, `detect_one`": (each(StreamLOF().detect_one), rows),
        "StreamLOF, `detect_many`": (StreamLOF().detect_many, X),
        "Monitor, `detect_one`": (each(Monitor().detect_one), rows),
        "Monitor, `detect_many`": (Monitor().detect_many, X),
        "LocalOutlierFactor, `detect_many`, window 10,000": (LocalOutlierFactor(20, 10_000).detect_many, X),
        TREES: trees,
    }
    of_wide = {
        "LocalOutlierFactor, `detect_many`, 200 features": (LocalOutlierFactor().detect_many, wide),
        TREES: half_space_trees(wide),
    }
    for costs in race(usual), race(of_wide):
        peer = costs.pop(TREES)
        for name, cost in costs.items():
            line(name, cost, peer, peer / cost)


def interfaces():
    X = uniform()
    rows = frame(X).to_dicts()
    river = anomaly.LocalOutlierFactor(20, neighbors.LazySearch(window_size=1000))
    each(river.learn_one)(rows[:1000])
    river_lof = micros(score_then_learn(river), rows[1000:1048])
    contenders = {TREES: half_space_trees(X)}
    for kind in MODELS:
        contenders |= {
            ("`score_one`, `learn_one`", kind): (score_then_learn(kind()), rows),
            ("`detect_one`", kind): (each(kind().detect_one), rows),
            ("`detect_many`, 100 dicts at a time", kind): (_in_hundreds(kind().detect_many), rows),
            ("`detect_many`, dicts", kind): (kind().detect_many, rows),
            ("`detect_many`, array", kind): (kind().detect_many, X),
            ("`detect_many`, pandas", kind): (kind().detect_many, pd.DataFrame(rows)),
            ("`detect_many`, polars", kind): (kind().detect_many, frame(X)),
        }
    costs = race(contenders)
    trees = costs.pop(TREES)
    print(f"\nA row takes River's LOF {river_lof:,.0f} µs, and `{TREES}` {trees:.1f} µs.")
    table("µs a row", *(kind.__name__ for kind in MODELS))
    for name in dict.fromkeys(name for name, _ in costs):
        line(name, *(costs[name, kind] for kind in MODELS))


def _in_hundreds(call):
    return lambda rows: each(call)(rows[start : start + 100] for start in range(0, len(rows), 100))


def _mostly_repeats(rows):
    X = uniform(rows)
    repeated = rng.random(rows) < 0.9
    X[repeated] = X[rng.integers(20, size=repeated.sum())]
    return X


def _shapes(rows):
    """Each kind of data, with its window."""
    shuttle = np.array([list(x.values()) for x, _ in datasets.Shuttle()], float)
    for features in 1, 3, 10, 50, 200:
        yield f"{features} uniform", uniform(rows, features), 1000
    for features in 10, 50:
        yield f"{features} Gaussian", gaussian(rows, features), 1000
    yield "10 lognormal", np.exp(2 * gaussian(rows)), 1000
    yield "10, each 1e9 ± 1", 1e9 + uniform(rows), 1000
    yield "10, whole numbers", np.rint(gaussian(rows)), 1000
    yield "10, 90% repeats", _mostly_repeats(rows), 1000
    yield "10, a stuck sensor", np.repeat(uniform(rows // 3000), 3000, axis=0), 1000
    yield "10, 2% missing", np.where(uniform(rows) < 0.02, np.nan, uniform(rows)), 1000
    for window in 100, 10_000:
        yield "10 uniform", uniform(window + rows), window
    yield "10 Gaussian", gaussian(10_000 + rows), 10_000
    for window in 10_000, 100_000:
        yield "3 Gaussian", gaussian(window + 100_000, 3), window
    yield "3, drifting", gaussian(200_000, 3) + np.arange(200_000)[:, None] / 3000, 100_000
    for window in 1000, 20_000:
        yield "Shuttle's 9", shuttle, window


def shapes():
    table("Features", "Window", *(f"{kind.__name__}, µs" for kind in DETECTORS), f"{TREES}, µs")
    for name, X, window in _shapes(TIMED):
        ours = {kind: (kind(window_size=window).detect_many, X) for kind in DETECTORS}
        costs = race(ours | {TREES: half_space_trees(X[: window + 15_000])}, window + 3000)
        line(name, f"{window:,}", *costs.values())
    X = uniform()
    timed = frame(X, t=rng.exponential(1, len(X)).cumsum())
    by_time = LocalOutlierFactor(20, None, window_duration=1000, fields=streamlof.Fields(time="t"))
    settings = {f"k = {k}": (LocalOutlierFactor(k).detect_many, X) for k in (5, 20, 50, 100)}
    settings |= {
        name: (LocalOutlierFactor(metric=name).detect_many, X) for name in ("manhattan", "chebyshev")
    }
    table("LocalOutlierFactor", "µs a row")
    for name, cost in race(
        settings | {"a time window of about 1,000 rows": (by_time.detect_many, timed)}
    ).items():
        line(name, cost)


def whole_windows():
    def ours(X):
        model = LocalOutlierFactor(20, len(X))
        model.learn_many(X)
        model.window_scores()

    def peer(X, count):
        with cores(count):
            return seconds(BatchLOF(20).fit, X)

    most = os.cpu_count()
    table("`learn_many`, `window_scores`", "ms", "× scikit-learn's `fit`", f"× its `fit` on {most} cores")
    for rows, features in (1000, 10), (100_000, 3), (20_000, 10), (10_000, 100):
        X = uniform(rows, features)
        own, *peers = np.median([[seconds(ours, X), peer(X, 1), peer(X, most)] for _ in range(3)], axis=0)
        line(f"{rows:,} rows, {features} features", own * 1e3, *(peers / own))


def single_calls():
    rows = frame(uniform(WARM_UP + 100_000)).to_dicts()
    calls = "`explain_one`, µs", "`window_scores`, µs", "`save`, µs", "`load`, µs"
    table("Detector", "`detect_one` p99, µs", "Longest, ms", *calls)
    for kind in MODELS:
        model = kind()
        model.learn_many(rows[:WARM_UP])
        waits = [seconds(model.detect_one, x) for x in rows[WARM_UP:]]
        costs = [
            micros(each(model.explain_one), rows[:2000]),
            micros(each(lambda x, model=model: (model.learn_one(x), model.window_scores())), rows[:500]),
            micros(each(lambda _, model=model: model.save()), rows[:200]),
            micros(each(streamlof.load), [model.save()] * 200),
        ]
        line(kind.__name__, np.quantile(waits, 0.99) * 1e6, max(waits) * 1e3, *costs)


def _on_cores(count, work):
    def run(rows):
        with cores(count):
            work(rows)

    return run


def _keyed_rows(rows):
    plain = frame(uniform(rows))
    return plain, plain.with_columns(key=pl.Series(rng.integers(1000, size=rows)).cast(str))


def _race_keys(lone, model, call):
    """The cost of a row over 1,000 keys, that over its cost on one model, and what a second core gains."""
    if call == "detect_one":
        plain, keyed = (rows.to_dicts() for rows in _keyed_rows(60_000))
        costs = race({0: (each(lone.detect_one), plain), 1: (each(model.detect_one), keyed)}, 6000)
        return costs[1], costs[1] / costs[0], ""
    (plain, keyed), (_, more) = _keyed_rows(300_000), _keyed_rows(300_000)
    work = getattr(model, call)
    costs = race({0: (getattr(lone, call), plain), 1: (work, keyed), 2: (_on_cores(2, work), more)}, 0)
    return costs[1], costs[1] / costs[0], costs[1] / costs[2]


def keys():
    table("1,000 keys", "Windows", "Call", "µs a row", "× the cost on one model", "× faster on two cores")
    for name, lone, model in [
        ("LocalOutlierFactor", LocalOutlierFactor(), PerKey(LocalOutlierFactor(), "key")),
        ("StreamLOF", StreamLOF(), PerKey(StreamLOF(), "key")),
        ("Monitor", Monitor(), Monitor(PerKey(StreamLOF(), "key"))),
    ]:
        for windows, calls in ("filling", ["detect_many"]), ("full", ["detect_many", "score_many"]):
            plain, keyed = _keyed_rows(300_000)
            lone.detect_many(plain[:WARM_UP])
            model.detect_many(keyed)
            for call in "detect_one", *calls:
                line(name, windows, f"`{call}`", *_race_keys(lone, model, call))


SECTIONS = {run.__name__: run for run in (headline, interfaces, shapes, whole_windows, single_calls, keys)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time every section, or those named.")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument(
        "--cpu-time", action="store_true", help="for a busy machine; a second core gains nothing"
    )
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section called {unknown.pop()!r}")
    if options.cpu_time:
        timing.clock = time.process_time
    streamlof.warm_up()
    with cores(1):
        for name in options.sections or SECTIONS:
            print(f"\n## {name}")
            SECTIONS[name]()
