"""Streams for the monitor's tests, and ways to read what it tells."""

import numpy as np
import pandas as pd

from streamlof import LocalOutlierFactor, Monitor, PerKey, StreamLOF

MONDAY = 1_709_510_400  # 2024-03-04 00:00 UTC
HOUR, DAY = 3_600, 86_400


def times(count, first=0, step=60.0):
    return MONDAY + step * np.arange(first, first + count)


def plant(count, seed=0):
    rng = np.random.default_rng(seed)
    readings = [32, 4, 70] + [0.3, 0.1, 2] * rng.normal(size=(count, 3))
    return pd.DataFrame(readings, columns=["flow", "pressure", "heat"])


def fleet(rounds, pumps="abcd", seed=0):
    """Each pump reports once a minute. The time is the column `t`, which `run` takes out."""
    rows = plant(rounds * len(pumps), seed).assign(pump=list(pumps) * rounds)
    return rows.assign(t=times(len(rows), step=60 / len(pumps)))


def per_pump(**settings):
    return Monitor(PerKey(StreamLOF(), key="pump", **settings))


def quick(**settings):
    """For long streams on which the watchers do the work."""
    return Monitor(LocalOutlierFactor(n_neighbors=5, window_size=20, threshold=1e9), **settings)


def run(rows, t=None, monitor=None):
    if "t" in rows:
        rows, t = rows.drop(columns="t"), rows["t"].to_numpy()
    monitor = Monitor() if monitor is None else monitor
    return monitor.detect_many(rows, times(len(rows)) if t is None else t, errors="mark")


def pages(found, start=0, stop=np.inf):
    return [notice for notice in found.notices if notice.event != "closed" and start <= notice.row < stop]


def story(notices):
    return [(notice.event, notice.incident.cause, *notice.incident.fields) for notice in notices]
