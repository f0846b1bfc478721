"""The incidents of a report: those that a monitor told of, or else runs of alerts."""

import dataclasses
import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from streamlof.reports.spans import Highest, Runs, Span, latest_turns
from streamlof.reports.spool import ALERT, Chunk, Spool, Stream

QUIET_ROWS = 20  # a run of alerts ends after this many rows of its key with none
_QUIET_SECONDS = 2 * 86_400  # or after fewer that take this long, as a card's purchases do
_LEAST_BLAME = 0.15  # of a run's blame, for a field other than the first to be named
_INSTANT = 5e-7  # half the finest step of time


@dataclasses.dataclass(slots=True, eq=False)
class Incident(Span):
    cause: str = "outlier"
    severity: float = 0.0
    fields: tuple[str, ...] = ()
    summary: str = ""
    id: str = ""
    is_open: bool = False
    start: float = math.nan  # on the report's axis
    end: float = math.nan
    rows: int = 0
    alerts: int = 0
    labelled: bool = False
    usual: tuple[float, float] | None = None  # of the first field, as its monitor saw it
    observed: float | None = None  # and its worst value
    peak: int | None = None  # the turn of the worst row, if a monitor named it
    centre: float | None = None  # the first field's median, if that is to tell the worst row
    worst: int = -1  # a row
    badness: float = -math.inf  # of that row


@dataclasses.dataclass(slots=True, eq=False)
class _Run(Incident):
    excess: float = 0.0
    blame: Counter[str] = dataclasses.field(default_factory=Counter)


def excess(chunk: Chunk, positions: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Each row's score over its threshold, which compares across keys and through time."""
    with np.errstate(all="ignore"):
        return np.asarray(
            np.minimum(chunk["score"][positions] / np.abs(chunk["threshold"][positions]), 1e300)
        )


def runs_of_alerts(spool: Spool, column: int) -> Highest[Any]:
    found: Highest[_Run] = Highest(lambda run: run.excess)
    runs = Runs(column, QUIET_ROWS, _Run, found, _QUIET_SECONDS)
    for chunk in spool:
        weights = 1 + np.log(np.fmax(excess(chunk), 1))
        for run, positions in runs.follow(chunk, chunk["state"] == ALERT):
            for weight, note in zip(weights[positions].tolist(), chunk["note"][positions], strict=True):
                run.excess += weight
                for name, share, *_ in msgspec.json.decode(note):
                    run.blame[name] += weight * (share or 0)
    runs.finish()
    for run in found.ranked():
        run.severity = 100 * (1 - (1 + run.excess) ** -0.3)  # 19 for one bare alert, 75 for a hundred
        run.blame.pop("", None)  # a reason that names no field
        least = _LEAST_BLAME * run.blame.total()
        blamed = run.blame.most_common(3)
        run.fields = tuple(name for rank, (name, part) in enumerate(blamed) if not rank or part >= least)
    return found


@dataclasses.dataclass(slots=True, eq=False)
class _Told(Incident):
    told: Any = None  # the monitor's incident, as it last stood
    since: int = 0  # the rows at which it was first and last told of
    until: int = 0


class Notices:
    """Follows each of a monitor's incidents to the last that was heard of it."""

    def __init__(self, stream_of: Callable[[Any], Stream]) -> None:
        self._stream_of = stream_of
        self._open: dict[Any, _Told] = {}
        self._found: Highest[_Told] = Highest(lambda incident: incident.told.severity)
        self._earlier_rows = 0  # that the monitor had before the report's first

    def hear(self, told: Any, row: int) -> None:
        if (incident := self._open.get(told.id)) is None:
            incident = self._open[told.id] = _Told(self._stream_of(told.key), 0, -1, since=row)
        incident.told, incident.until = told, row
        if isinstance(told.start, int):  # a count of rows, none of which can be later than this one
            self._earlier_rows = max(
                self._earlier_rows, max(told.start + told.rows - 1, told.peak or 0) - row
            )
        if told.end is not None:
            self._found.add(self._open.pop(told.id))

    def finish(self, spool: Spool) -> Highest[Any]:
        for incident in self._open.values():
            incident.is_open, incident.until = True, spool.rows
            self._found.add(incident)
        self._open = {}
        incidents, bounds = self._found.ranked(), []
        for incident in incidents:
            told = incident.told
            incident.id, incident.cause, incident.severity = told.id, told.cause, float(told.severity)
            incident.fields, incident.summary = tuple(map(str, told.fields)), told.summary
            incident.usual, incident.observed = told.usual, told.observed
            if not isinstance(told.start, int):
                incident.start, incident.end = told.start, math.nan if told.end is None else told.end
            bounds += [(incident.stream, *bound) for bound in self._bounds(incident)]
        turns = iter(latest_turns(spool, bounds))
        for incident in incidents:
            incident.first, incident.peak, incident.last = next(turns) + 1, next(turns), next(turns)
        return self._found

    def _bounds(self, incident: _Told) -> list[tuple[int, float]]:
        """The latest row and time of the row before the incident, of its worst row, and of its last."""
        told, until = incident.told, incident.until
        peak = told.peak or told.start
        if isinstance(told.start, int):  # a stream without time
            end = self._earlier_rows + until if told.end is None else told.end
            return [(row - self._earlier_rows, math.inf) for row in (told.start - 1, peak, end)]
        return [(incident.since, told.start - _INSTANT), (until, peak), (until, incident.end)]
