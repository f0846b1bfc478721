"""A monitor's notices: written as they come, counted, and the worst kept for the summary."""

import csv
import heapq
import io
import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
import pyarrow as pa

from streamlof.incidents.notices import Incident
from streamlof.io.errors import InputError
from streamlof.io.reading import format_of
from streamlof.io.reading.batch import InputBatch
from streamlof.io.writing.writers import without_formulas

WORST_SHOWN = 5


class Wording:
    """An incident's times as people read them. On a stream without time they are counts of rows."""

    def __init__(self, timezone: str, timed: bool) -> None:
        self._zone, self.timed = ZoneInfo(timezone), timed

    def time(self, moment: float | None, separator: str = "T") -> str | float | None:
        if moment is None or not self.timed:
            return moment
        try:
            return datetime.fromtimestamp(moment, self._zone).isoformat(separator)
        except (ValueError, OverflowError):  # outside the years 1 to 9999
            return moment

    def sentence(self, incident: Any) -> str:
        when = str(self.time(incident.start, " "))[:19] if self.timed else f"row {incident.start + 1:,.0f}"
        key = " ".join(incident.key) if isinstance(incident.key, tuple) else incident.key
        whose = "" if key is None or key in incident.summary else f"{key}: "
        state = ", still open" * (incident.end is None)
        return f"{when}  {whose}{incident.summary} (severity {incident.severity}{state}; id {incident.id})"


class NoticeWriter:
    """JSON Lines, or with a `delimiter` a table. Each notice is flushed, for whoever follows the file."""

    def __init__(self, stream: Any, delimiter: str | None) -> None:
        self._stream, self._delimiter = stream, delimiter
        self.names = ["event", "row", "line", "time", *Incident._fields]
        if delimiter:
            self._write_table([self.names])

    def write(self, notices: list[dict[str, Any]]) -> None:
        if self._delimiter:
            self._write_table([[_cell(notice[name]) for name in self.names] for notice in notices])
        else:
            ordered = [{name: notice[name] for name in self.names} for notice in notices]
            self._stream.write(msgspec.json.Encoder().encode_lines(ordered))
            self._stream.flush()

    def _write_table(self, rows: list[list[str]]) -> None:
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self._delimiter or ",", lineterminator="\n")
        writer.writerows(without_formulas(pa.array(row)).to_pylist() for row in rows)
        self._stream.write(text.getvalue().encode())
        self._stream.flush()


def open_notices(path: Path, stack: ExitStack) -> NoticeWriter:
    """Written in place, unlike the rows: a page must not wait for the end of the run."""
    form = format_of(path)
    if form in ("parquet", "xlsx") or path.suffix == ".gz":
        raise InputError(f"--incidents {path}: notices are written as JSON Lines or CSV, not compressed.")
    file = stack.enter_context(open(os.dup(sys.stdout.fileno()) if str(path) == "-" else path, "wb"))  # noqa: SIM115
    return NoticeWriter(file, {"csv": ",", "tsv": "\t"}.get(form or ""))


def _cell(value: Any) -> str:
    return (
        ", ".join(map(str, value)) if isinstance(value, tuple | list) else "" if value is None else str(value)
    )


class Incidents:
    def __init__(self, wording: Wording, writer: NoticeWriter | None) -> None:
        self.wording, self._writer = wording, writer
        self.pages = self.closed = self._rows = 0
        self._worst: list[Any] = []

    def add(self, batch: InputBatch, notices: list[Any]) -> None:
        if self._writer and notices:
            self._writer.write([self._record(batch, notice) for notice in notices])
        closed = [notice.incident for notice in notices if notice.event == "closed"]
        self.pages += len(notices) - len(closed)
        self.closed += len(closed)
        self._worst = self.worst(closed)
        self._rows += len(batch)

    def worst(self, others: Iterable[Any]) -> list[Any]:
        """Of those closed in this run, and `others`."""
        return heapq.nlargest(WORST_SHOWN, [*self._worst, *others], key=lambda incident: incident.severity)

    def _record(self, batch: InputBatch, notice: Any) -> dict[str, Any]:
        record = notice.as_dict() | {"row": self._rows + notice.row, "line": batch.lines[notice.row]}
        return record | {name: self.wording.time(record[name]) for name in ("time", "start", "end", "peak")}
