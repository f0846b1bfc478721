"""The readings of a long table, in order of time."""

import itertools
import re
import sqlite3
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamlof.io.columns import Preview
from streamlof.io.errors import InputError, Message, Option
from streamlof.io.reading.batch import InputBatch, Reader
from streamlof.io.spelling.units import is_unit
from streamlof.io.times import Times

# Its time in microseconds and as written; its key, tag and value; its line and file; and any error.
Reading = tuple[int, str, str, str, str | None, int, str | None, str | None]

KEY_JOINT = "\x1f"
_UNIT_COLUMN = re.compile(
    r"(?i)(\w+\.)?(units?|uom|unit_of_measure(ment)?|eng(ineering)?[ _]?units?|einheit)"
)
_NO_STATE = pa.array(["unavailable", "unknown"])  # home automation's words for a missing value
_BLOCK = 8192
_MOST_LATE = 1000  # readings in a row that may lie in the past, before a pipe is taken to be out of order


class Readings:
    """Turns batches into readings. `tags` lists those seen so far, and `units` has the first unit of each."""

    def __init__(
        self, reader: Reader, preview: Preview, times: Times, keys: Sequence[str], tags: list[str], value: str
    ) -> None:
        self._reader, self._times = reader, times
        self._keys, self._tags, self._value = keys, tags, value
        self._unit = next(filter(_UNIT_COLUMN.fullmatch, reader.names), None)
        self.used = {times.name, preview.clock_for(times.name), *keys, *tags, value, self._unit}
        self.tags: dict[str, None] = {}
        self.units: dict[str, str] = {}
        self.in_order = True
        self._last, self._late = -(2**62), 0
        self._previous = self._last
        if preview.first:
            self._check_keys(preview.first, [name for name in preview.samples if name not in self.used])

    def _joined(self, batch: InputBatch, names: Sequence[str], joint: str) -> pa.Array:
        parts = [pc.utf8_trim_whitespace(batch.text(name)).fill_null("") for name in names]
        return pc.binary_join_element_wise(*parts, joint) if parts else pa.repeat("", len(batch))

    def _check_keys(self, batch: InputBatch, others: list[str]) -> None:
        """Refuse to fold the readings of several machines into one row."""
        places = self._joined(batch, [*self._keys, *self._tags], KEY_JOINT).to_pylist()
        slots = list(zip(self._times.text(batch).to_pylist(), places, strict=True))
        if (distinct := len(set(slots))) > 0.8 * len(slots):
            return
        for name in sorted(others, key=lambda name: name == "table"):  # InfluxDB's number for each series
            parts = batch.text(name).to_pylist()
            if len(set(zip(slots, parts, strict=True))) > 0.99 * len(slots) and len(set(parts)) < distinct:
                time, place = Counter(slots).most_common(1)[0][0]
                raise InputError(
                    f"{place.rpartition(KEY_JOINT)[2]!r} has several readings at {time}, ",
                    f"one for each {name!r}. Add ",
                    Message(Option("key", ",".join([*self._keys, name])), " for one row each, or "),
                    Message(
                        Option("pivot", f"{','.join([name, *self._tags])}={self._value}"),
                        " for one column each.",
                    ),
                )

    def _columns(self, batch: InputBatch) -> tuple[np.ndarray, pa.Array, dict[int, str]]:
        """The times and the tags, and the errors. A bad row takes the time of the one before it."""
        times = self._times.read(batch).cast(pa.int64())
        tags = pc.utf8_normalize(self._joined(batch, self._tags, "."), "NFC")
        errors = dict.fromkeys(pc.indices_nonzero(pc.equal(tags, "")).to_pylist(), "the tag is missing")
        if times.null_count:
            written = self._times.text(batch)
            for index in pc.indices_nonzero(times.is_null()).to_pylist():
                errors[index] = f"field {self._times.name!r}: {written[index].as_py()!r} is not a time"
        if errors := errors | batch.errors:
            is_bad = np.isin(np.arange(len(batch)), list(errors))
            times, tags = pc.if_else(is_bad, None, times), pc.if_else(is_bad, None, tags)
        moments = pc.fill_null_forward(times).fill_null(self._previous).to_numpy()
        self.tags |= dict.fromkeys(tags.drop_null().unique().to_pylist())
        latest = np.maximum.accumulate(np.maximum(moments, self._last))
        timely = np.flatnonzero(moments == latest)
        gaps = np.diff(timely, prepend=-1 - self._late, append=len(moments)) - 1
        self.in_order &= len(timely) == len(moments)
        self._late, self._last, self._previous = int(gaps[-1]), int(latest[-1]), int(moments[-1])
        if gaps.max() > _MOST_LATE and not self._reader.is_whole:
            raise InputError(
                f"The times go back near {batch.where(0)}, as they do when one tag follows another. ",
                Message(Option("pivot"), " can sort a file, but not a pipe: save it and give its name."),
            )
        return moments, tags, errors

    def survey(self, batches: Iterable[InputBatch]) -> None:
        """Learn the tags, and whether the times are in order."""
        for batch in batches:
            self._columns(batch)
        self._previous = -(2**62)

    def of(self, batch: InputBatch) -> list[Reading]:
        moments, tag_column, errors = self._columns(batch)
        text = batch.text(self._value)
        tags, values = tag_column.to_pylist(), pc.if_else(pc.is_in(text, _NO_STATE), None, text).to_pylist()
        for index, unit in enumerate(batch.text(self._unit).to_pylist() if self._unit else ()):
            if unit and values[index] and is_unit(unit) and self.units.setdefault(tags[index], unit) != unit:
                values[index] += f" {unit}"
        columns = (
            moments.tolist(),
            self._times.text(batch).to_pylist(),
            self._joined(batch, self._keys, KEY_JOINT).to_pylist(),
            tags,
            values,
            batch.lines,
            batch.files or itertools.repeat(None),
            map(errors.get, range(len(batch))),
        )
        return list(zip(*columns, strict=False))


class Sorted:
    """Readings sorted on disk, so that memory stays flat. Those of one time keep their order."""

    def __init__(self, blocks: Iterable[list[Reading]]) -> None:
        self._store = sqlite3.connect("", check_same_thread=False)  # a temporary file
        weakref.finalize(self, self._store.close)
        self._store.execute("CREATE TABLE readings (moment, time, key, tag, value, line, file, error)")
        self.count = 0
        for block in blocks:
            self._store.executemany("INSERT INTO readings VALUES (?, ?, ?, ?, ?, ?, ?, ?)", block)
            self.count += len(block)

    def __iter__(self) -> Iterator[list[Reading]]:
        cursor = self._store.execute("SELECT * FROM readings ORDER BY moment, rowid")
        return iter(lambda: cursor.fetchmany(_BLOCK), [])
