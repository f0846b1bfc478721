"""What the rows say of each incident, and which labelled faults an incident covers."""

import dataclasses
import math
from collections.abc import Collection, Sequence

import numpy as np

from streamlof.reports.incidents import Incident, excess
from streamlof.reports.spans import Highest, Index, Runs, Span
from streamlof.reports.spool import ALERT, Chunk, Spool

_CENTRE_ROWS = 2000


@dataclasses.dataclass(slots=True, eq=False)
class Fault(Span):
    """Consecutive rows of one key that are labelled as a fault."""

    start: float = math.nan  # on the report's axis
    end: float = math.nan
    rows: int = 0
    alerts: int = 0
    incident: int | None = None  # the rank of the worst one that covers any of its rows


class Faults(Highest[Fault]):
    """The missed ones first, and then the longest."""

    def __init__(self) -> None:
        super().__init__(lambda fault: (fault.incident is None) - 1 / (1 + fault.rows))
        self.missed = 0

    def add(self, span: Fault) -> None:
        self.missed += span.incident is None
        super().add(span)


def _extend(span: Incident | Fault, chunk: Chunk, positions: np.ndarray, axis: str) -> None:
    span.rows += len(positions)
    span.alerts += int(np.count_nonzero(chunk["state"][positions] == ALERT))
    places = np.append(chunk[axis][positions], (span.start, span.end))
    span.start, span.end = float(np.fmin.reduce(places)), float(np.fmax.reduce(places))


def _badness(incident: Incident, chunk: Chunk, positions: np.ndarray, numeric: Collection[str]) -> np.ndarray:
    """Highest at the worst row.

    Of a monitor's incident, that is the row with the value that its summary gives, or else its peak.
    Of a run, it is the alert at which the field to blame is furthest out. The highest score is no guide,
    since it is often where the field comes back.
    """
    scores, name = np.nan_to_num(excess(chunk, positions)), next(iter(incident.fields), "")
    if incident.peak is not None:
        is_peak = chunk[f"turn{incident.stream[0]}"][positions] == incident.peak
        is_named = chunk.numbers(name)[positions] == incident.observed if name in numeric else False
        return np.asarray(2 * is_named + is_peak - 1 / (1 + np.abs(scores)))
    if name in numeric:
        if incident.centre is None:
            before = chunk.streams[incident.stream]
            values = chunk.numbers(name)[before[: np.searchsorted(before, positions[0]) + 1][-_CENTRE_ROWS:]]
            values = values[~np.isnan(values)]
            incident.centre = float(np.median(values)) if len(values) else 0.0
        scores = np.nan_to_num(np.abs(chunk.numbers(name)[positions] - incident.centre))
    return np.where(chunk["state"][positions] == ALERT, scores, -np.inf)


def examine(
    spool: Spool, incidents: Sequence[Incident], axis: str, numeric: Collection[str], column: int
) -> Faults:
    """Fill in each of the ranked incidents. Faults are runs of labels in the streams of `column`."""
    index, ranks = Index(incidents), {incident: rank for rank, incident in enumerate(incidents)}
    faults = Faults()
    runs = Runs(column, 1, Fault, faults)
    for chunk in spool:
        covering, labelled = np.full(len(chunk), len(incidents)), chunk["label"] == 1
        for incident, positions in index.rows_in(chunk):
            _extend(incident, chunk, positions, axis)
            incident.labelled |= bool(labelled[positions].any())
            badness = _badness(incident, chunk, positions, numeric)
            if (most := badness.max()) > incident.badness and incident.cause != "silent":
                incident.badness, incident.worst = most, int(chunk["row"][positions[badness.argmax()]])
            covering[positions] = np.minimum(covering[positions], ranks[incident])
        for fault, positions in runs.follow(chunk, labelled):
            _extend(fault, chunk, positions, axis)
            if (rank := int(covering[positions].min())) < len(incidents):
                fault.incident = rank if fault.incident is None else min(rank, fault.incident)
    runs.finish()
    return faults
