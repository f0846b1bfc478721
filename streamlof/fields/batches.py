"""Reading many rows, with the same outcome as reading them one by one.

A batch is read whole, on copies of the schema and the clock, before any model sees it. Columns are read
a column at a time, except for the rows that teach the schema something or that are bad.
"""

import collections
import contextlib
import copy
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from streamlof.errors import BadRow
from streamlof.fields.clock import Clock
from streamlof.fields.field import Field
from streamlof.fields.schema import Row, Schema
from streamlof.fields.tables import Column, Columns, as_table, as_times, collect
from streamlof.fields.values import LARGEST, LATEST, is_missing, to_key, to_seconds


class Batch:
    """Rows as the engine takes them, and the schema and clock as they will be after them."""

    def __init__(self, schema: Schema, clock: Clock, count: int, learning: bool) -> None:
        self.schema = schema.copy() if learning else schema
        self.clock, self.learning = copy.copy(clock), learning
        self.values = np.empty((0, len(schema.columns)))  # sized once the rows have added their columns
        self.times = np.full(count, np.nan)
        self.clocks = np.full(count, -np.inf)
        self.keys = {"": 0}  # numbered in order; a bad row may have the empty one
        self.key_numbers = np.zeros(count, np.int64)
        self.errors: dict[int, str] = {}
        self.strangers: dict[float, str] = {}
        self.dropped: dict[int, Sequence[Field]] = {}  # by the row after which their columns go
        self.rewinds: set[int] = set()  # the rows that set the clock back

    def key_number(self, key: str) -> int:
        return self.keys.setdefault(key, len(self.keys))

    def good_rows(self) -> np.ndarray:
        return np.delete(np.arange(len(self.times)), np.fromiter(self.errors, np.int64))

    def features(self) -> list[Field]:
        """The fields that are features for any of the rows."""
        return self.schema.features(itertools.chain.from_iterable(self.dropped.values()))

    def read_row(self, index: int, x: Any, t: Any, timed: bool) -> Row | None:
        """Read one row in its turn. Without `timed`, the clock is left for later."""
        try:
            row = self.schema.read(x, t, self.learning)
            if self.learning and timed and self.clock.advance(row.time):
                self.rewinds.add(index)
        except BadRow as error:
            self.errors[index] = str(error)
            return None
        if self.learning and row.lessons:
            self.schema.learn(row)
            if row.dropped:
                self.dropped[index] = row.dropped
        if row.strangers:
            self.strangers |= row.strangers
        return row

    def place(self, rows: dict[int, Row]) -> None:
        if rows:
            width, indices = len(self.schema.columns), np.fromiter(rows, np.int64)
            full = [r.values if len(r.values) == width else _padded(r.values, width) for r in rows.values()]
            self.values[indices] = full
            self.times[indices] = [row.time for row in rows.values()]
            for index, row in rows.items() if self.schema.key is not None else ():
                self.key_numbers[index] = self.key_number(row.key)

    def remember_names(self) -> None:
        for field in self.features() if self.strangers else ():
            if field.has_room_for_names:
                for code in dict.fromkeys(self.values[self.good_rows(), field.column].tolist()):
                    field.remember(code, self.strangers)


def _padded(values: Iterable[float], width: int) -> list[float]:
    return [*values, *[math.nan] * width][:width]


def _read_rows(batch: Batch, rows: Iterable[Any], times: Column | None, stop_at_error: bool) -> None:
    read, clocks = {}, []
    for index, x in enumerate(rows):
        if row := batch.read_row(index, x, None if times is None else times[index], timed=True):
            read[index] = row
        elif stop_at_error:
            return
        clocks.append(batch.clock.now)
    batch.values = np.full((len(batch.times), len(batch.schema.columns)), np.nan)
    batch.clocks[:] = clocks
    batch.place(read)


def _row_at(columns: Columns, index: int) -> dict[Any, Any]:
    return {
        name: column[index] if isinstance(column, list) or column.dtype.kind == "M" else column[index].item()
        for name, column in columns.items()
    }


def _each(read: Callable[[Any], Any], column: Column, failed: Any) -> list[Any]:
    """Read every value, with `failed` in the place of those that cannot be read."""
    values = column if isinstance(column, list) or column.dtype.kind == "M" else column.tolist()
    with contextlib.suppress(ValueError):
        return [read(value) for value in values]
    results = []
    for value in values:
        try:
            results.append(read(value))
        except ValueError:
            results.append(failed)
    return results


def _each_label(read: Callable[[Any], Any], column: Column, failed: Any, dtype: type) -> np.ndarray:
    """`_each` for keys and categories, which repeat: every distinct value is read once."""
    if isinstance(column, np.ndarray):
        distinct, places = np.unique(column, return_inverse=True)
        return np.array(_each(read, distinct, failed), dtype)[places]
    if not {str, int, type(None)}.issuperset(map(type, column)):  # True equals 1, and a list has no hash
        return np.array(_each(read, column, failed), dtype)
    place_of: dict[Any, int] = collections.defaultdict(itertools.count().__next__)
    places = np.fromiter(map(place_of.__getitem__, column), np.int64, len(column))
    return np.array(_each(read, list(place_of), failed), dtype)[places]


def _coordinates(field: Field, column: Column, strangers: dict[float, str]) -> np.ndarray:
    """Infinite where a value is bad."""
    if field.role == "number" and isinstance(column, np.ndarray) and column.dtype.kind != "M":
        return column[:, None]
    failed = (math.inf,) * len(field.columns)
    encode = functools.partial(field.encode, strangers=strangers)
    if field.role == "category":
        return _each_label(encode, column, failed, float)
    if field.role == "cyclic" and isinstance(column, np.ndarray) and column.dtype.kind == "M":
        column = _seconds(column)
    return np.array(_each(encode, column, failed))


def _seconds(column: Column) -> np.ndarray:
    """Infinite where a time is bad."""
    if isinstance(column, list) or column.dtype.kind == "b":
        return np.array(_each(to_seconds, column, math.inf))
    if column.dtype.kind == "M":
        return np.where(np.isnat(column), np.nan, column.astype("datetime64[us]").astype(np.int64) / 1e6)
    return np.where(np.abs(column) > LATEST, np.inf, column.astype(np.float64))


def _has_value(column: Column) -> np.ndarray:
    if isinstance(column, list):
        return np.array([not (v is None or (isinstance(v, str) and is_missing(v))) for v in column], bool)
    return ~np.isnan(column)


def _read_across(
    batch: Batch, columns: Columns, times: Column | None, index: int, rows: dict[int, Row]
) -> None:
    if row := batch.read_row(
        index, _row_at(columns, index), None if times is None else times[index], timed=False
    ):
        rows[index] = row


def _read_lessons(batch: Batch, columns: Columns, times: Column | None) -> dict[int, Row]:
    """Read, in order, each row with a value in a field that is not settled by then."""
    schema, index = batch.schema, -1
    rows: dict[int, Row] = {}
    waiting = {
        str(n): np.flatnonzero(_has_value(c)) for n, c in columns.items() if not schema.is_settled(str(n))
    }
    while waiting := {
        n: at for n, at in waiting.items() if len(at) and at[-1] > index and not schema.is_settled(n)
    }:
        index = min(int(at[np.searchsorted(at, index, "right")]) for at in waiting.values())
        _read_across(batch, columns, times, index, rows)
    return rows


def _read_columns(batch: Batch, columns: Columns, times: Column | None) -> bool:
    """Return False if the batch must be read row by row after all."""
    schema, count = batch.schema, len(batch.times)
    named = {str(name): column for name, column in columns.items()}
    lists = (column for column in columns.values() if isinstance(column, list))
    if len(named) < len(columns) or any(issubclass(t, Mapping) for c in lists for t in set(map(type, c))):
        return False
    rows = _read_lessons(batch, columns, times) if batch.learning else {}
    batch.values = np.full((count, len(schema.columns)), np.nan)
    suspect = np.zeros(count, bool)
    for name, column in named.items():
        if (field := schema.fields.get(name)) and field.columns:
            batch.values[:, field.column : field.columns.stop] = _coordinates(field, column, batch.strangers)
        elif field is None and not batch.learning and schema.settings.role_of(name) != "ignored":
            suspect |= _has_value(column)  # it is left out of the score, but may be bad
    suspect |= ((batch.values > LARGEST) | (batch.values < -LARGEST)).any(axis=1)
    source = times if times is not None else None if schema.time is None else named.get(schema.time)
    if source is not None:
        batch.times = _seconds(source)
    needs_time = batch.learning and (source is not None or schema.needs_time or schema.time is not None)
    suspect |= ~np.isfinite(batch.times) if needs_time else np.isinf(batch.times)
    if schema.key is not None:
        keys = named.get(schema.key, [None] * count)
        batch.key_numbers = _each_label(lambda value: batch.key_number(to_key(value)), keys, 0, int)
        suspect |= batch.key_numbers == 0
    for index in np.flatnonzero(suspect).tolist():
        if index not in rows and index not in batch.errors:
            _read_across(batch, columns, times, index, rows)
    batch.place(rows)
    if not batch.learning:
        return True
    good = batch.good_rows()
    clocks = batch.clock.advance_over(batch.times[good])
    if clocks is not None:
        batch.clocks[good] = clocks
    return clocks is not None


def read_batch(schema: Schema, clock: Clock, X: Any, t: Any, learning: bool, raising: bool) -> Batch:
    """If `raising`, the first bad row raises BadRow."""
    X = collect(X)
    table, count = as_table(X, schema), len(X)
    times = as_times(t, count)
    batch = Batch(schema, clock, count, learning)
    if isinstance(table, list):
        _read_rows(batch, table, times, raising)
    elif count and not _read_columns(batch, table, times):
        batch = Batch(schema, clock, count, learning)
        _read_rows(batch, (_row_at(table, index) for index in range(count)), times, raising)
    if raising and batch.errors:
        first = min(batch.errors)
        if first == 0 and batch.clock.dissenters:  # the one thing that a bad row changes
            clock.dissenters, clock.dissent = batch.clock.dissenters, batch.clock.dissent
        raise BadRow(f"row {first}: {batch.errors[first]}")
    if learning:
        batch.remember_names()
        if isinstance(X, np.ndarray) and len(batch.errors) < count:
            batch.schema.array_width = len(table)
    return batch
