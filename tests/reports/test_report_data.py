"""What goes into the page, against plain and slow ways to the same."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from report_pages import unpack
from verdicts import START, Verdicts, readings

from streamlof.reports import contents, spans, spool
from streamlof.reports.api import report
from streamlof.reports.incidents import QUIET_ROWS


def in_batches(X, alerts, size, **options):
    starts = range(0, len(X), size)
    batches = [X[start : start + size] for start in starts]
    shifted = [{row - start: it for row, it in alerts.items() if 0 <= row - start < size} for start in starts]
    return report(batches, map(Verdicts, batches, shifted), **options)


def naive_runs(X, marked, quiet):
    """The key, and the first and last row, of each run."""
    runs = []
    for key, own in X.groupby("key"):
        since = quiet
        for row in own.index:
            if row in marked and since >= quiet:
                runs.append([key, row, row])
            elif row in marked:
                next(run for run in reversed(runs) if run[0] == key)[2] = row
            since = 0 if row in marked else since + 1
    return sorted(map(tuple, runs))


@pytest.mark.parametrize("seed", range(3))
def test_runs_and_faults_follow_each_key_across_batches(seed, monkeypatch):
    monkeypatch.setattr(spool, "CHUNK_ROWS", 97)
    random = np.random.default_rng(seed)
    X = readings(3000).drop(columns="time").assign(key=random.choice(list("abc"), 3000, p=[0.8, 0.15, 0.05]))
    alerts = {row: (random.uniform(3, 9), "flow") for row in random.choice(3000, 120).tolist()}
    labels = random.random(3000) < 0.3
    data = unpack(in_batches(X, alerts, 41 + seed, key="key", label=labels).html)
    runs, faults = naive_runs(X, alerts, QUIET_ROWS), naive_runs(X, set(np.flatnonzero(labels)), 1)
    for found, expected in (data["incidents"], runs), (data["faults"], faults):
        assert sorted((it["key"], it["start"], it["end"]) for it in found) == expected
    for fault in data["faults"]:
        covered = any(key == fault["key"] and a <= fault["end"] and fault["start"] <= b for key, a, b in runs)
        assert (fault["incident"] is not None) == covered
    severities = [incident["severity"] for incident in data["incidents"]]
    assert severities == sorted(severities, reverse=True)


def test_alerts_that_are_days_apart_are_separate_incidents():
    X = readings(100).assign(time=START + pd.to_timedelta(range(100), "D"))
    data = unpack(report(X, Verdicts(X, dict.fromkeys([10, 11, 12, 20], (3.0, "flow")))).html)
    assert [incident["rows"] for incident in data["incidents"]] == [3, 1]


@pytest.mark.parametrize("keys", [0, 3, 500])
def test_thinning_keeps_incidents_whole_and_the_extremes_elsewhere(keys, monkeypatch):
    monkeypatch.setattr(contents, "DATA_BYTES", 500_000)
    monkeypatch.setattr(spool, "CHUNK_ROWS", 7000)
    X = readings(100_000).assign(key=np.arange(100_000) % (keys or 1))
    peaks = np.random.default_rng(1).choice(np.arange(0, 100_000, 5000), 10, replace=False) + 77
    X.loc[peaks, "heat"] = np.linspace(-40, 80, 10)
    X.loc[80_500, "flow"] = np.nan
    X.loc[90_123:, "time"] += pd.Timedelta(days=9)
    page = in_batches(X, {50_000: (9.0, "flow")}, 9000, key="key" if keys else None)
    assert len(page.content) < 500_000 + 5_000_000
    rows = unpack(page.html)["rows"]
    kept = rows["row"].astype(int)
    assert len(kept) < 20_000
    assert np.array_equal(rows["flow"], X.flow[kept], equal_nan=True)
    own = X.index[X.key == X.key[50_000]]
    at = own.get_loc(50_000)
    assert {*own[max(at - 400, 0) : at + 400], *peaks, 80_500, 90_123, 0, 99_999} <= set(kept)
    for _, some in X.groupby("key") if keys < 10 else [(None, X)]:
        assert {some.flow.idxmin(), some.flow.idxmax()} <= set(kept)


def test_past_the_limits_the_worst_incidents_are_kept_and_all_are_counted(monkeypatch):
    monkeypatch.setattr(spans, "MOST_SPANS", 5)
    monkeypatch.setattr(spool, "MOST_KEYS", 10)
    monkeypatch.setattr(spool, "CHUNK_ROWS", 16)
    X = readings(400).assign(key=range(400))
    page = report(X, Verdicts(X, {row: (3.0 + row % 100, "flow") for row in range(0, 400, 7)}), key="key")
    assert page.headline == "58 incidents in 400 rows"
    assert "It lists the 5 most severe of the 58" in page.html
    assert [it["worst"] for it in unpack(page.html)["incidents"]] == [399, 98, 196, 294, 392]


def told(row, start, end, peak, **more):
    incident = {
        "id": "1",
        "key": None,
        "fields": ("flow",),
        "cause": "shift",
        "severity": 50,
        "summary": "",
        "usual": None,
        "observed": None,
    }
    return SimpleNamespace(
        row=row, incident=SimpleNamespace(**incident | {"start": start, "end": end, "peak": peak} | more)
    )


def monitored(X, *notices):
    found = Verdicts(X, {})
    found.watched, found.notices, found.in_incident = True, notices, np.ones(len(X), bool)
    return found


def test_an_incident_is_placed_by_its_notice_where_the_clock_was_set_back(monkeypatch):
    monkeypatch.setattr(spool, "CHUNK_ROWS", 64)
    X = pd.concat([readings(300)] * 3, ignore_index=True)
    start, peak, end = (X.time[row].timestamp() for row in (100, 130, 180))
    found = monitored(X, told(410, start, None, start), told(500, start, end, peak, severity=80))
    (incident,) = unpack(report(X, found).html)["incidents"]
    assert [incident[name] for name in ("first", "worst", "last", "severity")] == [400, 430, 480, 80]


def test_an_incident_without_time_is_placed_though_the_monitor_had_rows_before():
    X = readings(300).drop(columns="time")
    found = monitored(X, told(110, 5100, None, 5104, rows=11), told(200, 5100, 5180, 5130, rows=81))
    (incident,) = unpack(report(X, found).html)["incidents"]
    assert [incident[name] for name in ("start", "worst", "end")] == [100, 130, 180]


def test_alerts_that_opened_no_incident_are_in_the_first_line():
    X = readings(100)
    found = Verdicts(X, {50: (9.0, "flow")})
    found.watched = True
    assert report(X, found).headline == "No incidents in 100 rows, but 1 alert"


def test_an_incident_that_gave_no_notice_is_no_all_clear():
    X = readings(100)
    assert report(X, monitored(X)).headline == "An incident that opened before these rows was still open"
