"""From a recorded run to the data of its page: the incidents, the labelled faults, and the rows that fit."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamlof.fields.schema import GAP
from streamlof.reports import thinning
from streamlof.reports.columns import wall_clock
from streamlof.reports.findings import Fault, Faults, examine
from streamlof.reports.incidents import Incident, Notices, runs_of_alerts
from streamlof.reports.packing import pack
from streamlof.reports.spool import Chunk, Spool
from streamlof.reports.tables import NUMERIC_ROLES, FieldColumns, Totals
from streamlof.reports.wording import run_summary

DATA_BYTES = 16_000_000  # packed; the chart library takes 5 MB more
MOST_ROWS = 300_000  # more would keep a browser waiting
_OF_A_ROW = ("row", "line", "time", "dated", "score", "threshold", "state", "label", "sampled")
_SHUFFLED = 0.25  # times that go each way at least this often are no axis


class Run(NamedTuple):
    spool: Spool
    totals: Totals
    fields: FieldColumns
    notices: Notices | None  # None without a monitor
    roles: Mapping[str, str]
    key_names: list[str]
    zone: str | None


class Contents(NamedTuple):
    run: Run
    incidents: list[Incident]  # the worst first
    incident_count: int
    faults: Faults
    rows_kept: int
    data: str


def gather(run: Run) -> Contents:
    spool, column = run.spool, min(len(run.key_names), 1)
    found = run.notices.finish(spool) if run.notices else runs_of_alerts(spool, column)
    incidents: list[Incident] = found.ranked()
    axis = _axis(run, incidents, column)
    fields = _fields(run, incidents, axis)
    numeric = [field["name"] for field in fields if field["numeric"]]
    faults = examine(spool, incidents, axis, numeric, column)
    table = pa.table({})
    if spool.rows:
        # Base64 adds a third. Random numbers do not compress at all, and real ones to less than half.
        sure = math.ceil(0.75 * DATA_BYTES * spool.rows / spool.bytes)
        most = min(2 * sure, MOST_ROWS)
        table = thinning.choose(spool, incidents, faults.ranked(), numeric, min(sure, most), most)
    if not run.notices:
        _summarise(incidents, table)
    facts: dict[str, Any] = {
        "axis": axis,
        "unit": run.totals.unit,
        "zone": run.zone,
        "rows": spool.rows,
        "fields": fields,
        "gapName": GAP,
        "keyNames": run.key_names,
        "incidents": [_incident(incident, run.totals.time) for incident in incidents],
        "faults": [_fault(fault) for fault in faults.ranked()] if run.totals.has_labels else None,
    }
    _place_on_axis([*facts["incidents"], *(facts["faults"] or ())], axis, run.zone)
    while len(data := _packed(run, facts, Chunk(table))) > DATA_BYTES and len(table) > 1:
        table = thinning.best(table, int(0.95 * len(table) * DATA_BYTES / len(data)))
    return Contents(run, incidents, found.count, faults, len(table), data)


def _axis(run: Run, incidents: list[Incident], column: int) -> str:
    """The column that the charts run along."""
    totals = run.totals
    if any(not math.isnan(incident.start) for incident in incidents):  # a monitor's, in event time
        return "time"
    if 2 * totals.dated > totals.rows - totals.bad:
        steps = np.zeros(2)
        for chunk in run.spool:
            steps += np.sum(chunk[f"gap{column}"] > 0), np.sum(chunk[f"gap{column}"] < 0)
        if steps.min() <= _SHUFFLED * steps.sum():
            return "time"
    return "line" if totals.lines_rise else "row"


def _fields(run: Run, incidents: list[Incident], axis: str) -> list[dict[str, Any]]:
    """Those most to blame come first."""
    roles = {name: run.roles[name] for name in run.fields.roles}
    numeric = {name for name in run.fields.with_numbers if roles[name] != "category"}
    if axis == "time" and GAP not in roles:
        roles[GAP] = run.roles.get(GAP, "gap")
        numeric.add(GAP)
    blame: Counter[str] = Counter()
    for incident in incidents:
        blame.update({name: incident.severity**2 / rank for rank, name in enumerate(incident.fields, 1)})
    features = {name for name, role in roles.items() if role in (*NUMERIC_ROLES, "category")}
    return [
        {"name": name, "role": roles[name], "numeric": name in numeric, "feature": name in features}
        for name in sorted(roles, key=lambda name: (-blame[name], name not in features))
    ]


def _summarise(runs: list[Incident], table: pa.Table) -> None:
    if runs:
        worst = table.filter(np.isin(table["row"].to_numpy(), [run.worst for run in runs]))
        notes = dict(zip(worst["row"].to_pylist(), worst["note"].to_pylist(), strict=True))
        for run in runs:
            run.summary = run_summary(run, notes.get(run.worst))


def _span(span: Incident | Fault) -> dict[str, Any]:
    column, key = span.stream
    turns = {"first": span.first, "last": span.last, "rows": span.rows, "alerts": span.alerts}
    return {"column": column, "key": key, "start": span.start, "end": span.end, **turns}


def _incident(incident: Incident, latest: float) -> dict[str, Any]:
    told = ("id", "cause", "severity", "fields", "summary", "usual", "worst", "labelled")
    facts = _span(incident) | {name: getattr(incident, name) for name in told} | {"open": incident.is_open}
    return (
        facts | {"end": max(latest, incident.start)}
        if incident.is_open and incident.cause == "silent"
        else facts
    )


def _fault(fault: Fault) -> dict[str, Any]:
    return _span(fault) | {"incident": fault.incident}


def _place_on_axis(spans: list[dict[str, Any]], axis: str, zone: str | None) -> None:
    """The page has local times, whose difference is no duration where the clocks change."""
    for span in spans:
        span["length"] = round(span["end"] - span["start"], 6)
    for end in ("start", "end") if axis == "time" else ():
        for span, time in zip(spans, wall_clock([span[end] for span in spans], zone).tolist(), strict=True):
            span[end] = time


def _packed(run: Run, facts: dict[str, Any], rows: Chunk) -> str:
    if not len(rows):
        return pack(facts | {"kept": 0, "keyRows": []}, {})
    columns: dict[str, Any] = {name: rows[name] for name in _OF_A_ROW}
    columns["time"] = wall_clock(rows["time"], run.zone)
    columns |= {"note": rows.table["note"].combine_chunks(), "gap0": rows["gap0"]}
    key_rows = []  # how many rows each key has, in the order that its column lists the keys
    for number in rows.key_columns[1:]:
        keys, turns = rows.table[f"key{number}"].combine_chunks(), run.spool.turns[number]
        columns |= {f"key{number}": keys} | {f"{it}{number}": rows[f"{it}{number}"] for it in ("turn", "gap")}
        key_rows.append([turns.rows_of(key) for key in keys.drop_null().unique().to_pylist()])
    for number, field in enumerate(facts["fields"]):
        columns[f"field{number}"] = (rows.numbers if field["numeric"] else rows.texts)(field["name"])
    return pack(facts | {"kept": len(rows), "keyRows": key_rows}, columns)
