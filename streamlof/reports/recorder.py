"""Takes a run batch by batch, and at its end makes the report."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa

from streamlof.fields.keying import Keying
from streamlof.reports import columns, tables
from streamlof.reports.contents import Run, gather
from streamlof.reports.incidents import Notices
from streamlof.reports.rendering import Report, render
from streamlof.reports.spool import WHOLE, Spool, Stream


class Recorder:
    """Rows wait in a temporary file until it is closed, as by a `with` statement.

    Parameters
    ----------
    time
        The field that holds the rows' times.
    key
        For a model without keys: the field to tell rows apart by, or several that make one key.
    unit
        What the `lines` of `add` count.
    timezone
        The zone to show times in, by name or as "+01:00". By default the one that they are written in.
    """

    def __init__(
        self,
        time: str | None = None,
        key: str | Sequence[str] | None = None,
        unit: str = "row",
        timezone: str | None = None,
    ) -> None:
        self._time, self._zone = time, timezone
        self._keyings: tuple[Keying, ...] = (
            (Keying((key,) if isinstance(key, str) else tuple(key)),) if key else ()
        )
        self._spool, self._totals = Spool(), tables.Totals(unit)
        self._fields, self._notices = tables.FieldColumns(), Notices(self._stream_of)
        self._monitored = self._in_incident = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def _stream_of(self, key: Any) -> Stream:
        if key is None:
            return WHOLE
        if not self._keyings:
            raise ValueError(f"an incident has the key {key!r}; pass the model that gave it as model=")
        if self._keyings[0].entity:
            return 1 + [keying.fields[0] for keying in self._keyings].index(key[0]), key[1]
        return 1, key if isinstance(key, str) else tables.KEY_JOINER.join(key)

    def add(
        self,
        X: Any,
        found: Any,
        t: Any = None,
        lines: Sequence[int] | np.ndarray | None = None,
        labels: np.ndarray | None = None,
        others: Mapping[str, Any] | None = None,
    ) -> None:
        """Take what `detect_many` was given and what it returned.

        The rest have a value for each row: its time, if `X` does not hold that; its place in the input;
        1 for a fault, 0 for none and less for unknown; and columns to show that the model was not given.
        """
        if found is None or not len(found):
            return
        written = {name: columns.as_column(values) for name, values in (others or {}).items()}
        self.add_columns(columns.named_columns(X, found.fields.features), found, t, lines, labels, written)

    def add_columns(
        self,
        given: Mapping[str, columns.Column],
        found: Any,
        t: Any,
        lines: Sequence[int] | np.ndarray | None,
        labels: np.ndarray | None,
        written: Mapping[str, columns.Column],
    ) -> None:
        count, first = len(found), self._totals.rows
        fields = {**written, **given}
        table = tables.results(found) | self._totals.dates(self._times(fields, found, t, written))
        table["line"] = np.arange(first, first + count) if lines is None else np.asarray(lines, np.int64)
        table["label"] = np.full(count, -1, np.int8) if labels is None else np.asarray(labels, np.int8)
        self._keyings = found.keyings or self._keyings
        for number, keying in enumerate(self._keyings, 1):
            table[f"key{number}"] = tables.keys(fields, keying.fields, count)
        apart = {name for keying in self._keyings for name in keying.fields}
        if self._time and table["dated"].any() and self._time not in found.fields.cyclic:
            apart.add(self._time)
        table |= self._fields.convert({name: it for name, it in fields.items() if name not in apart}, found)
        self._totals.count(table, int(found.blank.sum()))
        self._spool.add(pa.table(table))
        self._monitored |= found.watched
        self._in_incident |= bool(found.in_incident.any())
        for notice in found.notices:
            self._notices.hear(notice.incident, first + notice.row)

    def _times(
        self, fields: Mapping[str, columns.Column], found: Any, t: Any, written: Mapping[str, columns.Column]
    ) -> np.ndarray:
        """The model's own times where it had any, since those are the times of its incidents."""
        times = np.array(found.times)
        source = fields.get(self._time or "") if t is None else columns.as_column(t)
        if source is not None and (unknown := np.isnan(times)).any():
            times[unknown] = columns.seconds(source)[unknown]
        if source is not None and not (self._zone or self._totals.dated):
            self._zone = columns.zone_of(written.get(self._time or "", source))
        return times

    def tell(self, notices: Iterable[Any]) -> None:
        """Take the notices of a `tick` that came after the rows so far."""
        for notice in notices:
            self._notices.hear(notice.incident, self._totals.rows - 1)

    def finish(
        self,
        title: str,
        roles: Mapping[Any, str] | None = None,
        figures: Mapping[str, str] | None = None,
        whole: bool = True,
        open_incidents: Iterable[Any] = (),
    ) -> Report:
        """`roles` says what each column was taken for, and `figures` are the accuracy against labels. A run
        that was stopped early is not `whole`. `open_incidents` are a monitor's, as they stand at the end.
        """
        for incident in open_incidents:
            self._notices.hear(incident, self._totals.rows - 1)
        key_names = [tables.KEY_JOINER.join(keying.fields) for keying in self._keyings]
        known = self._fields.roles | {name: "key" for keying in self._keyings for name in keying.fields}
        known |= {self._time: "time"} if self._time else {}
        known |= {columns.printable(name): role for name, role in (roles or {}).items()}
        notices = self._notices if self._monitored else None
        run = Run(self._spool, self._totals, self._fields, notices, known, key_names, self._zone)
        return render(gather(run), columns.printable(title), figures or {}, whole, self._in_incident)
