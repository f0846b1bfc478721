"""Runs of alerts, grouped into incidents. Only the highest are kept."""

import dataclasses
import heapq
from collections.abc import Sequence

from streamlof.cli.tally import Alert

QUIET_ROWS = 20  # an incident ends after this many rows of its key with no alert
_KEPT = 25
_MAX_OPEN = 100_000


@dataclasses.dataclass
class Incident:
    first: Alert
    last: Alert
    peak: Alert
    alerts: int = 0
    quiet: int = 0


class Incidents:
    def __init__(self) -> None:
        self.count = 0
        self._open: dict[str | None, Incident] = {}
        self._closed: list[Incident] = []

    def add(self, alerts: Sequence[Alert], keys: Sequence[str | None], offset: int) -> None:
        """Follow one batch: `keys` has the key of each of its rows, the first of which is row `offset`."""
        by_row = {alert.row: alert for alert in alerts}
        for row, key in enumerate(keys, offset):
            if row in by_row:
                self._extend(key, by_row[row])
            elif incident := self._open.get(key):
                incident.quiet += 1
                if incident.quiet == QUIET_ROWS:
                    self._closed.append(self._open.pop(key))
        self._closed = _highest(self._closed)

    def _extend(self, key: str | None, alert: Alert) -> None:
        if key not in self._open:
            if len(self._open) == _MAX_OPEN:
                self._closed += self._open.values()
                self._open.clear()
            self._open[key] = Incident(alert, alert, alert)
            self.count += 1
        incident = self._open[key]
        incident.last, incident.alerts, incident.quiet = alert, incident.alerts + 1, 0
        if alert.score > incident.peak.score:
            incident.peak = alert

    def finish(self) -> list[Incident]:
        """The incidents with the highest peaks, highest first."""
        return _highest([*self._closed, *self._open.values()])


def _highest(incidents: list[Incident]) -> list[Incident]:
    return heapq.nlargest(_KEPT, incidents, key=lambda incident: (incident.peak.score, -incident.peak.row))
