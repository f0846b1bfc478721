"""Counts and the highest alerts of a run, in bounded memory."""

import heapq
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamlof.io.reading.batch import Batch
from streamlof.io.scored import Scored

TOP_ALERTS = 25


class Alert(NamedTuple):
    score: float
    threshold: float
    row: int  # counted from 0 over the whole input
    line: int
    time: str | None
    key: str | None
    reasons: tuple[Any, ...]


class Places:
    """Says when, and for which key, each row of a batch happened."""

    def __init__(self, times: Callable[[Batch], pa.Array] | None, key: str | None) -> None:
        self._times, self.key = times, key
        self.has_times = times is not None

    def times(self, batch: Batch, rows: Any) -> list[str | None]:
        return self._times(batch).take(rows).to_pylist() if self._times else [None] * len(rows)

    def keys(self, batch: Batch, rows: Any) -> list[str | None]:
        return batch.text(self.key).take(rows).to_pylist() if self.key else [None] * len(rows)

    def alerts(self, scored: Scored, rows: Any, offset: int) -> list[Alert]:
        if not len(rows):
            return []
        batch = scored.batch
        scores, thresholds = scored.score[rows].tolist(), scored.threshold[rows].tolist()
        lines = [batch.lines[row] for row in rows]
        places = (rows + offset).tolist(), lines, self.times(batch, rows), self.keys(batch, rows)
        return list(map(Alert, scores, thresholds, *places, scored.reasons[rows]))


class Tally:
    def __init__(self, places: Places) -> None:
        self.places = places
        self.rows = self.alerts = self.bad = self.warming_up = 0
        self.top: list[Alert] = []
        self.first_errors: list[str] = []

    def add(self, scored: Scored) -> None:
        flagged = np.flatnonzero(scored.is_outlier)
        highest = flagged[np.argsort(-scored.score[flagged], kind="stable")[:TOP_ALERTS]]
        if len(self.top) == TOP_ALERTS:
            highest = highest[scored.score[highest] > self.top[-1].score]
        candidates = self.top + self.places.alerts(scored, highest, self.rows)
        self.top = heapq.nlargest(TOP_ALERTS, candidates, key=lambda alert: alert.score)
        self.first_errors = [*self.first_errors, *scored.errors.values()][:10]
        self.rows += len(scored.batch)
        self.alerts += len(flagged)
        self.bad += len(scored.errors)
        self.warming_up += int(np.sum(~scored.ready)) - len(scored.errors)
