"""Counts and the highest alerts of a run, in bounded memory."""

import heapq
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streamlof.io.scored import Scored
from streamlof.io.times import Times

TOP_ALERTS = 10


class Alert(NamedTuple):
    score: float
    line: str
    time: str | None
    key: str | None
    reasons: tuple[Any, ...]


class Tally:
    def __init__(self, times: Times | None, keys: Sequence[str]) -> None:
        self._times, self._keys = times, keys
        self.rows = self.alerts = self.bad = self.blank = self.warming_up = 0
        self.top: list[Alert] = []

    @property
    def judged(self) -> int:
        return self.rows - self.bad - self.blank - self.warming_up

    def add(self, scored: Scored) -> None:
        found = scored.found
        flagged = np.flatnonzero(found.is_outlier)
        highest = flagged[np.argsort(-found.score[flagged], kind="stable")[:TOP_ALERTS]]
        if len(self.top) == TOP_ALERTS:
            highest = highest[found.score[highest] > self.top[-1].score]
        if len(highest):
            self.top = heapq.nlargest(
                TOP_ALERTS, self.top + self._alerts(scored, highest), key=lambda a: a.score
            )
        self.rows += len(found)
        self.alerts += len(flagged)
        self.bad += len(scored.errors)
        self.blank += int(found.blank.sum())
        self.warming_up += int(np.sum(~found.ready & ~found.blank)) - len(scored.errors)

    def _alerts(self, scored: Scored, rows: Any) -> list[Alert]:
        batch, found = scored.batch, scored.found
        lines = [(f"{batch.files[row]}:" if batch.files else "") + str(batch.lines[row]) for row in rows]
        times = self._times.text(batch).take(rows).to_pylist() if self._times else [None] * len(rows)
        parts = [batch.text(name).take(rows).to_pylist() for name in self._keys]
        keys = [", ".join(str(part[index]) for part in parts) for index in range(len(rows))]
        return list(map(Alert, found.score[rows].tolist(), lines, times, keys, found.reasons[rows]))
