"""The read stage for many rows, with the same outcome as taking them one by one.

A batch is read whole before any model sees it, so that one that raises can be undone. It is cut into
stretches wherever a column is taken away.
"""

import bisect
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamlof.engine import clock
from streamlof.engine.job import REFUSED, SOUND
from streamlof.errors import BadRow
from streamlof.fields.columns import ColumnReader, is_flat
from streamlof.fields.layout import Layout
from streamlof.fields.rows import Row
from streamlof.fields.tables import Column, Columns, as_table, as_times, collect, row_at
from streamlof.streams.intake import Intake
from streamlof.streams.keys import Entry, KeyTable
from streamlof.streams.work import carried_mask

_CHUNK_ROWS = 8192  # read as columns at once
_FEWEST_IN_BULK = 6  # fewer rows are quicker one by one
_STRETCH_ROWS = 1 << 18  # bounds the evicted models that a batch keeps alive


class _Piece(NamedTuple):
    values: np.ndarray
    times: Any
    clocks: Any
    doubts: Any
    keys: Sequence[Sequence[str | None]]  # for each table, like the next
    entries: Sequence[Sequence[Entry | None]]
    carried: Sequence[Any] | None


class Stretch:
    """Consecutive rows with one layout."""

    layout: Layout

    def __init__(self, start: int) -> None:
        self.start, self.count = start, 0
        self.errors: dict[int, BadRow] = {}
        self.evicted: list[tuple[int, KeyTable, Entry]] = []
        self.last: Row | None = None  # the row that ends it, if that takes columns from its key
        self._rows: list[Row] = []
        self._pieces: list[_Piece] = []

    def add_row(self, row: Row) -> None:
        if row.error is not None:
            self.errors[self.count] = row.error
        self._rows.append(row)
        self.count += 1

    def add_piece(self, piece: _Piece) -> None:
        self._gather_rows()
        self._pieces.append(piece)
        self.count += len(piece.times)

    def _gather_rows(self) -> None:
        rows, self._rows = self._rows, []
        for _, group in itertools.groupby(rows, lambda row: len(row.values)):
            alike = list(group)
            values = np.array([row.values for row in alike], np.float64)
            times, clocks = [row.time for row in alike], [row.now for row in alike]
            tables = range(len(alike[0].keys))
            keys = [[row.keys[table] for row in alike] for table in tables]
            entries = [[row.entries[table] for row in alike] for table in tables]
            carried = [row.lessons and row.lessons.carried for row in alike]
            doubts = [row.doubt for row in alike]
            self._pieces.append(
                _Piece(values, times, clocks, doubts, keys, entries, carried if any(carried) else None)
            )

    def arrays(self) -> dict[str, np.ndarray]:
        """Those of a job that come from reading."""
        self._gather_rows()
        values, at = np.full((self.count, self.layout.width), np.nan), 0
        carried = np.zeros(
            (self.count * any(p.carried is not None for p in self._pieces), self.layout.width), bool
        )
        for piece in self._pieces:
            rows = slice(at, at := at + len(piece.times))
            values[rows, : piece.values.shape[1]] = piece.values
            if piece.carried is not None:
                carried[rows] = carried_mask(self.layout, piece.carried)
        uses = np.full(self.count, SOUND)
        uses[list(self.errors)] = REFUSED
        arrays = {"values": values, "carried": carried, "uses": uses}
        for name, dtype in ("times", np.float64), ("clocks", np.float64), ("doubts", np.int64):
            arrays[name] = np.concatenate(
                [np.empty(0, dtype), *(getattr(piece, name) for piece in self._pieces)]
            )
        return arrays

    def joined(self, name: str, table: int) -> list[Any]:
        """Each row's "keys" or "entries" in one table."""
        return list(itertools.chain.from_iterable(getattr(piece, name)[table] for piece in self._pieces))


class RaisingRow(Exception):
    """The first bad row of a batch that raises, which by now is all that the batch has left behind."""

    def __init__(self, position: int, error: BadRow, row: Row) -> None:
        self.error, self.row = BadRow(f"row {position}: {error}", error.field), row


class BatchReader:
    def __init__(self, intake: Intake, learning: bool, raising: bool) -> None:
        self._intake, self._learning, self._raising = intake, learning, raising
        self._stretches = [Stretch(0)]
        self._before: bytes | None = None
        self.strangers: dict[float, str] = {}  # the categories whose names are not kept

    def read(self, X: Any, t: Any) -> list[Stretch]:
        """Raises RaisingRow, or ValueError for a batch of a wrong shape."""
        intake, X = self._intake, collect(X)
        table, count = as_table(X, intake.schema), len(X)
        times = as_times(t, count)
        if self._learning and self._raising:
            self._before = msgspec.msgpack.encode(intake.save())
            for keys in intake.tables:
                keys.begin()
        try:
            if isinstance(table, list):
                self._read_rows(table, itertools.repeat(None) if times is None else times)
            else:
                for start in range(0, count, _CHUNK_ROWS):
                    rows = slice(start, min(start + _CHUNK_ROWS, count))
                    chunk = {name: column[rows] for name, column in table.items()}
                    self._read_chunk(chunk, None if times is None else times[rows], rows.stop - start)
        finally:
            for keys in intake.tables:
                keys.commit()
        if (
            self._learning
            and isinstance(X, np.ndarray)
            and sum(len(s.errors) for s in self._stretches) < count
        ):
            intake.schema.array_width = len(table)
        self._stretches[-1].layout = intake.schema.layout
        return self._stretches

    def _read_rows(self, rows: Iterable[Any], times: Iterable[Any]) -> None:
        intake, schema, first = self._intake, self._intake.schema, self._intake.tables[0]
        read = intake.take if self._learning else intake.look
        for x, t in zip(rows, times, strict=False):
            row, stretch = read(x, t), self._stretches[-1]
            if row.error is not None and self._raising:
                raise self._undone(x, t, row)
            stretch.add_row(row)
            if row.lessons is not None and row.lessons.strangers:
                self.strangers.update(row.lessons.strangers)
            if intake.keyed and (first.departed or len(intake.tables) > 1):
                self._note_evictions()
            if row.dropped or schema.rows >= schema.due or stretch.count >= _STRETCH_ROWS:
                self._settle(row)

    def _undone(self, x: Any, t: Any, row: Row) -> RaisingRow:
        intake, stretch, error = self._intake, self._stretches[-1], row.error
        assert error is not None
        if self._before is not None and stretch.start + stretch.count:
            for table in intake.tables:
                table.departed += [(0, e) for s in self._stretches for _, own, e in s.evicted if own is table]
                table.roll_back()
            intake.load(msgspec.msgpack.decode(self._before))
            row = intake.reader.read(x, t, True)
            row.error, row.now = error, intake.now
            intake.refuse(row)
        return RaisingRow(stretch.start + stretch.count, error, row)

    def _note_evictions(self) -> None:
        stretch = self._stretches[-1]
        for table in self._intake.tables:
            stretch.evicted += [
                (stretch.count - 1 - table.serial + at, table, entry) for at, entry in table.departed
            ]
            table.departed.clear()

    def _settle(self, row: Row | None) -> None:
        """Tidy the schema if that is due, and start another stretch if the models must change."""
        schema, stretch = self._intake.schema, self._stretches[-1]
        layout = schema.layout
        if self._learning and schema.rows >= schema.due:
            schema.tidy()
        if (row and row.dropped) or schema.layout is not layout or stretch.count >= _STRETCH_ROWS:
            stretch.layout, stretch.last = layout, row
            self._stretches.append(Stretch(stretch.start + stretch.count))

    def _read_chunk(self, columns: Columns, times: Column | None, count: int) -> None:
        def one_by_one(rows: range) -> None:
            self._read_rows(
                (row_at(columns, i) for i in rows), (None if times is None else times[i] for i in rows)
            )

        if count < _FEWEST_IN_BULK or not is_flat(columns):
            one_by_one(range(count))
            return
        schema, start = self._intake.schema, 0
        reader = ColumnReader(self._intake.reader, columns, times, count, self._learning, self.strangers)
        while start < count:
            if reader.revision != schema.revision:
                reader.refresh()
            stop = reader.events[bisect.bisect_left(reader.events, start)]
            if self._learning and schema.due < math.inf:
                stop = min(stop, start + int(schema.due) - schema.rows)
            taken = 0
            if stop - start >= _FEWEST_IN_BULK and not reader.is_eventful(start):
                taken = self._read_in_bulk(reader, slice(start, stop))
            if not taken:
                taken = 1
                one_by_one(range(start, start + 1))
            start += taken

    def _read_in_bulk(self, reader: ColumnReader, rows: slice) -> int:
        """Return how many rows it took, which is fewer if one's time may be wild."""
        intake, times = self._intake, reader.times[rows]
        doubts = np.zeros(len(times), np.int64)
        clocks, elapsed = np.full(len(times), intake.now), np.full(len(times), intake.elapsed)
        count = len(times)
        if self._learning and not np.isnan(times[0]):
            found = doubts, clocks, elapsed
            count = clock.advance_over.call(intake.clock.address, times, reader.key_numbers[rows], *found)
            if not count:
                return 0
            intake.now, intake.elapsed = float(clocks[count - 1]), float(elapsed[count - 1])
        rows = slice(rows.start, rows.start + count)
        keys = [texts[rows].tolist() for texts in reader.keys]
        entries: list[list[Entry | None]] = []
        for table, texts in zip(intake.tables, keys, strict=False):
            if self._learning:
                entries.append(list(map(table.touch, texts, elapsed.tolist(), doubts.tolist())))
            else:
                known = {text: table.entries.get(text, table.stranger) for text in set(texts) - {None}}
                entries.append(list(map(known.get, texts)))
        if self._learning:
            reader.learn(rows)
        stretch = self._stretches[-1]
        piece = reader.values[rows], times[:count], clocks[:count], doubts[:count], keys, entries
        stretch.add_piece(_Piece(*piece, reader.carried(rows)))
        self._note_evictions()
        self._settle(None)
        return count
