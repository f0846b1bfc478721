"""Reading a table a column at a time, with the same outcome as reading its rows.

Only rows that teach the schema nothing but counts and names are read so. The others are *eventful*, and go
through `RowReader` in their turn.
"""

import collections
import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from streamlof.fields.field import Field
from streamlof.fields.keying import Keying, key_number
from streamlof.fields.rows import RowReader
from streamlof.fields.tables import Column, Columns
from streamlof.fields.values import CARRIED, LARGEST, epoch_seconds, is_missing, to_key, to_number, to_seconds


def is_flat(columns: Columns) -> bool:
    """Whether each column is one field."""
    lists = (column for column in columns.values() if isinstance(column, list))
    nested = any(issubclass(kind, Mapping) for column in lists for kind in set(map(type, column)))
    return not nested and len(set(map(str, columns))) == len(columns)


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


def _distinct(column: Column) -> tuple[Column, np.ndarray]:
    """Keys and categories repeat, so each is read once. Gives them, and each row's place among them."""
    if isinstance(column, np.ndarray):
        return np.unique(column, return_inverse=True)
    if not {str, int, type(None)}.issuperset(map(type, column)):  # True equals 1, and a list has no hash
        return column, np.arange(len(column))
    place_of: dict[Any, int] = collections.defaultdict(itertools.count().__next__)
    places = np.fromiter(map(place_of.__getitem__, column), np.int64, len(column))
    return list(place_of), places


def _seconds(column: Column) -> np.ndarray:
    """Infinite where a time is bad."""
    if isinstance(column, list) or column.dtype.kind == "b":
        return np.array(_each(to_seconds, column, math.inf))
    if column.dtype.kind == "M":
        return np.where(np.isnat(column), np.nan, column.astype("datetime64[us]").astype(np.int64) / 1e6)
    return epoch_seconds(column.astype(np.float64))


def _has_value(column: Column) -> np.ndarray:
    if isinstance(column, list):
        return np.array([not (v is None or (isinstance(v, str) and is_missing(v))) for v in column], bool)
    return ~np.isnan(column)


def _numbers(column: Column) -> np.ndarray:
    """Infinite where a value is bad."""
    is_plain = isinstance(column, np.ndarray) and column.dtype.kind != "M"
    return np.asarray(column if is_plain else _each(to_number, column, math.inf), np.float64)


class _Reading(NamedTuple):
    coordinates: np.ndarray | None  # by row; None for a field that is no feature
    eventful: np.ndarray | bool


class ColumnReader:
    """Some thousands of rows of a table. `refresh` must follow each change of the schema."""

    def __init__(
        self,
        reader: RowReader,
        columns: Columns,
        times: Column | None,
        count: int,
        timed: bool,
        strangers: dict[float, str],
    ) -> None:
        self._reader, self._schema, self._count = reader, reader.schema, count
        self._columns = {str(name): column for name, column in columns.items()}
        self._carried = self._columns.pop(CARRIED, None)
        self._readings: dict[str, tuple[Any, _Reading]] = {}
        self.strangers, self.revision = strangers, -1
        source = self._columns.get(reader.time or "") if times is None else times
        self.times = np.full(count, np.nan) if source is None else _seconds(source)
        needs_time = timed and (times is not None or reader.needs_time)
        self._unreadable = ~np.isfinite(self.times) if needs_time else np.isinf(self.times)
        self.keys = [self._read_keys(keying) for keying in reader.keyings]

    def _read_keys(self, keying: Keying) -> np.ndarray:
        parts = []
        for name in keying.fields:
            values, places = _distinct(self._columns.get(name, [None] * self._count))
            texts = np.array(_each(to_key, values, None), object)
            unread = np.equal(texts, None)  # type: ignore[call-overload]
            self._unreadable |= (unread & (_has_value(values) if keying.optional else True))[places]
            parts.append(texts[places])
        if len(parts) == 1:
            return parts[0]
        return np.array([keying.join(key) for key in zip(*parts, strict=True)], object)

    @functools.cached_property
    def key_numbers(self) -> np.ndarray:
        if not self.keys:
            return np.zeros(self._count, np.int64)
        texts, places = _distinct(self.keys[0].tolist())
        return np.array([key_number(text or "") for text in texts], np.int64)[places]

    def _read_column(self, name: str, field: Field | None) -> _Reading:
        column = self._columns[name]
        if field is None:
            return _Reading(None, not self._reader.passes_over(name) and _has_value(column))
        if field.trial is not None or field.twin or field.role == "gap":
            return _Reading(None, _has_value(column))
        if field.role == "counter":
            counts = _numbers(column)
            with np.errstate(invalid="ignore"):
                rises = (
                    (np.diff(counts, prepend=-np.inf) > 0) & (counts % 1 == 0) & (np.abs(counts) <= LARGEST)
                )
            return _Reading(counts, ~rises)
        if not field.width:
            return _Reading(None, False)
        encode, failed = functools.partial(field.encode, strangers=self.strangers), (math.inf,) * field.width
        if field.role == "category":
            values, places = _distinct(column)
            codes = np.array(_each(encode, values, failed))
            evidence = np.array(_each(functools.partial(self._reader.counts_against, field), values, True))
            return _Reading(
                codes[places], (np.isinf(codes[:, 0]) | (evidence & ~np.isnan(codes[:, 0])))[places]
            )
        if field.role in ("number", "total"):
            coordinates = _numbers(column)[:, None]
        else:
            is_moment = field.role == "cyclic" and isinstance(column, np.ndarray) and column.dtype.kind == "M"
            coordinates = np.array(_each(encode, _seconds(column) if is_moment else column, failed))
        return _Reading(coordinates, np.abs(coordinates[:, 0]) > LARGEST)

    def refresh(self) -> None:
        """Find the values and the eventful rows under the schema as it stands."""
        schema, eventful = self._schema, self._unreadable.copy()
        self.revision = schema.revision
        self._counters: list[tuple[Field, np.ndarray]] = []
        self._features: list[tuple[Field, np.ndarray]] = []
        for name in self._columns:
            field = schema.fields.get(name)
            state = field and (field.id, field.role, field.trial is None, field.twin is None)
            if name not in self._readings or self._readings[name][0] != state:
                self._readings[name] = state, self._read_column(name, field)
            coordinates, events = self._readings[name][1]
            eventful |= events
            if field and coordinates is not None:
                (self._features if field.width else self._counters).append((field, coordinates))
        self.events: list[int] = [*np.flatnonzero(eventful).tolist(), self._count]
        self._values: np.ndarray | None = None

    def is_eventful(self, row: int) -> bool:
        """For the first of some rows: a counter was compared with the row before, which may have been bad."""
        return any(counts[row] <= field.previous for field, counts in self._counters)

    @property
    def values(self) -> np.ndarray:
        if self._values is None:
            self._values = np.full((self._count, self._schema.width), np.nan)
            for field, coordinates in self._features:
                self._values[:, field.column : field.column + field.width] = coordinates
        return self._values

    def carried(self, rows: slice) -> list[Any] | None:
        return None if self._carried is None else list(self._carried[rows])

    def learn(self, rows: slice) -> None:
        """Take in rows that are not eventful."""
        schema, present = self._schema, ~np.isnan(self.values[rows])
        schema.count_rows(len(present))
        counts, since = present.sum(axis=0).tolist(), present[::-1].argmax(axis=0).tolist()
        for field, _ in self._features:
            if counts[field.column]:
                field.count, field.last = (
                    field.count + counts[field.column],
                    schema.rows - since[field.column],
                )
            if self.strangers and field.has_room_for_names:
                codes, firsts = np.unique(self.values[rows, field.column], return_index=True)
                for first, code in sorted(zip(firsts.tolist(), codes.tolist(), strict=True)):
                    if code in self.strangers:
                        field.remember(code, self.strangers, int(self.key_numbers[rows.start + first]))
        for field, numbers in self._counters:
            field.previous, field.doubts = float(numbers[rows.stop - 1]), max(field.doubts - len(present), 0)
