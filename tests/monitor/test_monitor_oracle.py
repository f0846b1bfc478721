"""The compiled incident logic against plain Python that looks back over everything at each row."""

import numpy as np
import pandas as pd
import pytest
from paging import MONDAY, per_pump, plant, quick, run

from streamlof.engine.jit.compiler import entry
from streamlof.engine.watch import tuning
from streamlof.engine.watch.incident import begin, go_on, rest
from streamlof.engine.watch.state import CLOSED, ESCALATED, INCIDENT, OPENED, Incidents

pytestmark = pytest.mark.oracle


@entry
def take(incidents: Incidents, cause: int, far: float, joined: bool, now: float) -> None:
    incident = incidents[0]
    incident.news = 0
    if cause and incident.open:
        go_on(incident, cause, far, joined, now)
    elif cause:
        begin(incident, cause, far, now, now, 1)
    elif incident.open:
        rest(incident, False)


def naive_notices(signs):
    """`signs` has, for each row on which a fault shows, its cause, its size and whether a field joined."""
    rows = sorted(signs)
    for spell in np.split(rows, np.flatnonzero(np.diff(rows) > tuning.QUIET) + 1):
        first, last = spell[0], spell[-1]
        page, size = first, signs[first][1]
        yield first, OPENED
        for before, row in zip(spell, spell[1:], strict=False):  # noqa: RUF007
            cause, far, _ = signs[row]
            is_settled = row - page > tuning.SETTLE
            size = size - max(size - far, 0) / tuning.FADING if is_settled else max(size, far)
            has_grown = far > tuning.WORSE * size or any(signs[at][2] for at in spell if page < at <= row)
            if cause != signs[before][0] or (is_settled and has_grown):
                page, size = row, max(size, far)
                yield row, ESCALATED
        worst = max(spell, key=lambda row: signs[row][1])
        yield last + tuning.QUIET, CLOSED, first, last, last - first + 1, worst, signs[worst][1]


@pytest.mark.parametrize("seed", range(5))
def test_opening_escalating_and_closing(seed):
    rng = np.random.default_rng(seed)
    rows = np.cumsum(
        rng.choice([1, 2, 10, tuning.QUIET, tuning.QUIET + 1], 600, p=[0.8, 0.1, 0.04, 0.03, 0.03])
    )
    causes = 1 + np.cumsum(rng.random(600) < 0.02) % 2
    signs = {row: (int(c), rng.lognormal(), rng.random() < 0.02) for row, c in zip(rows, causes, strict=True)}
    incidents, told = np.zeros(1, INCIDENT), []
    for row in range(rows[-1] + 100):
        take.call(incidents, *signs.get(row, (0, 0.0, False)), float(row))
        if news := incidents["news"].item():
            account = incidents[["start", "last", "rows", "peak", "far"]].item() if news == CLOSED else ()
            told.append((row, news, *account))
    assert told == list(naive_notices(signs))
    assert {notice[1] for notice in told} == {OPENED, ESCALATED, CLOSED}


def naive_missing(is_missing):
    """Each run of absence, against the longest before it."""
    longest, readings, run = 0.0, 0, 0
    for row, absent in enumerate(is_missing):
        youth = 1 + tuning.FIRST_RUNS / max(readings, 1)
        limit = max(tuning.LEAST_MISSING, tuning.LONGER * youth * longest)
        limit = limit if readings >= tuning.FIRST_RUNS else np.inf
        if absent:
            run += 1
            if run - 1 <= limit < run:
                yield row, "opened"
            continue
        if run > limit:
            yield row, "closed"
        longest = max(longest * (1 - (run + 1) / tuning.RUN_ROWS), limit / 2 if run > limit else run)
        readings, run = readings + 1, 0


@pytest.mark.parametrize("seed", range(5))
def test_missing_fields(seed):
    rng = np.random.default_rng(seed)
    lengths = np.c_[rng.integers(100, 300, 20), rng.choice([2, 5, 15, 60, 150], 20)].astype(int)
    lengths[0, 1] = 40
    is_missing = np.repeat([False, True] * 20, lengths.ravel())
    rows = plant(len(is_missing), seed)
    rows.loc[is_missing, "heat"] = np.nan
    told = [(n.row, n.event) for n in run(rows, monitor=quick()).notices if n.incident.cause == "missing"]
    assert told == list(naive_missing(is_missing)) != []


def naive_silences(rows, gaps):
    """Every key is looked at on every row."""
    last, silent = {}, set()
    for row, (key, t) in enumerate(zip(rows["pump"], rows["t"], strict=True)):
        deadlines = sorted((heard + tuning.LEAST_GAPS * gaps[other], other) for other, heard in last.items())
        for deadline, other in deadlines:
            if deadline < t and other not in silent:
                silent.add(other)
                yield row, "opened", other
        if key in silent:
            silent.remove(key)
            yield row, "closed", key
        last[key] = t


@pytest.mark.parametrize("seed", range(3))
def test_silent_keys(seed):
    rng = np.random.default_rng(seed)
    gaps, parts = {key: float(rng.integers(20, 90)) for key in "abcdefgh"}, []
    for key, gap in gaps.items():
        t, start = np.arange(rng.integers(20), 20_000, gap), rng.uniform(5_000, 19_000)
        parts.append(
            pd.DataFrame({"pump": key, "t": MONDAY + t[(t < start) | (t > start + rng.uniform(500, 2_000))]})
        )
    rows = pd.concat(parts).sort_values("t", kind="stable", ignore_index=True)
    rows = rows.join(plant(len(rows), seed))
    notices = run(rows, monitor=per_pump()).notices
    told = [(n.row, n.event, n.incident.key) for n in notices if n.incident.cause == "silent"]
    assert told == list(naive_silences(rows, gaps)) != []
