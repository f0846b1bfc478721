"""A long table as a wide one: one row for each time and key, and one column for each tag."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from streamlof.fields.schema import MOST_FEATURES
from streamlof.io.columns import Preview, check_names, listed
from streamlof.io.errors import InputError, Message, Option
from streamlof.io.long.readings import KEY_JOINT, Reading, Readings, Sorted
from streamlof.io.options import ReadOptions, split_list
from streamlof.io.reading.batch import InputBatch, Reader
from streamlof.io.reading.cells import kind
from streamlof.io.times import Times

_BATCH_CELLS = 100_000


@dataclasses.dataclass(slots=True)
class _WideRow:
    first: Reading
    values: dict[str, str | None]  # by tag: the fresh ones while it is open, and then the carried ones too
    carried: list[str] | None = None


class PivotReader(Reader):
    is_text = is_sparse = True

    def __init__(self, inner: Reader, options: ReadOptions, time: str | None, keys: Sequence[str]) -> None:
        super().__init__(inner.name)
        tags, _, values = map(split_list, (options.pivot or "").rpartition("="))
        check_names(inner, [(Option("pivot"), name) for name in (*tags, *values)], needed=True)
        if len(values) > 1 or set(keys) & {*tags, *values} or values[0] in tags:
            raise InputError(Option("pivot"), " takes one column of values, apart from the tags and the key.")
        self.format, self.unit, self.delimiter = inner.format, inner.unit, inner.delimiter
        self.encoding, self.notes, self.is_whole = inner.encoding, inner.notes, inner.is_whole
        preview = Preview(inner)
        self.time, self._keys = time or preview.only_time(Option("pivot")), keys

        def readings() -> Readings:
            times = Times(inner, self.time, preview.clock_for(self.time), options)
            return Readings(inner, preview, times, keys, tags, values[0])

        self._readings = readings()
        self.units, self.date_order = self._readings.units, inner.date_order
        if others := [
            name for name in inner.names if name not in self._readings.used and name in preview.samples
        ]:
            self.notes.append(Message(Option("pivot"), f" leaves out the other columns: {listed(others)}."))
        self._progress: float | None = None
        self._blocks: Iterable[list[Reading]] = map(self._read, preview.batches)
        survey = readings()
        survey.survey(inner.look_ahead() if inner.again or not preview.first else [preview.first])
        self.may_grow = not inner.is_whole
        self.names = self._names(survey.tags)
        if inner.again and survey.in_order:
            self.again = lambda: self._batches(map(readings().of, inner.look_ahead()))
        elif inner.is_whole:
            self._blocks = Sorted(self._blocks)
            self._progress, self.names = None, self._names(self._readings.tags)
            self.again = self.batches

    def _read(self, batch: InputBatch) -> list[Reading]:
        self._progress = batch.progress
        return self._readings.of(batch)

    def _names(self, tags: Iterable[str]) -> list[str]:
        names = [self.time, *self._keys, *tags]
        if len(set(names)) < len(names):
            raise InputError(Option("pivot"), ": a tag has the name of the time or the key column.")
        if len(names) > MOST_FEATURES + 1 + len(self._keys):
            raise InputError(
                Message(
                    Option("pivot"), f": there are over {MOST_FEATURES:,} tags, the limit for one model. "
                ),
                Message("Judge each by itself with ", Option("key"), "."),
            )
        return names

    def batches(self) -> Iterator[InputBatch]:
        return self._batches(self._blocks)

    def _batches(self, blocks: Iterable[list[Reading]]) -> Iterator[InputBatch]:
        for rows in _wide_rows(blocks):
            names = self._names(self._readings.tags) if self.may_grow else self.names
            size = max(_BATCH_CELLS // len(names), 1)
            for start in range(0, len(rows), size):
                yield self._batch(rows[start : start + size], names)

    def _batch(self, rows: list[_WideRow], names: list[str]) -> InputBatch:
        _, times, keys, _, _, lines, files, problems = zip(*(row.first for row in rows), strict=True)
        parts = (
            zip(*(key.split(KEY_JOINT, len(self._keys) - 1) for key in keys), strict=True)
            if self._keys
            else ()
        )
        tags = pa.struct(dict.fromkeys(names[1 + len(self._keys) :], pa.string()))
        values = pa.array([row.values for row in rows], tags).flatten()
        table = pa.table([pa.array(column, pa.string()) for column in (times, *parts)] + values, names)
        errors = {index: problem for index, problem in enumerate(problems) if problem}
        carried = pa.array([row.carried for row in rows], pa.list_(pa.string()))
        return InputBatch(
            self, table, lines, table, errors, self._progress, files if files[0] else None, carried
        )


def _wide_rows(blocks: Iterable[list[Reading]]) -> Iterator[list[_WideRow]]:
    """A row is given out once a reading of another time comes. A tag's second reading starts another."""
    last: dict[str, dict[str, str | None]] = {}  # by key, the values to carry forward
    numeric: set[str] = set()
    now: int | None = None
    at_now: list[_WideRow] = []  # the rows of the latest time, in order
    by_key: dict[str, list[_WideRow]] = {}

    def close() -> list[_WideRow]:
        for row in (row for row in at_now if not row.first[7]):
            fresh, held = row.values, last.setdefault(row.first[2], {})
            row.carried = [tag for tag in held if tag not in fresh] or None
            row.values = held | fresh
            for tag, value in fresh.items():
                what = "value" if value and value[-1].isdigit() and tag in numeric else kind(value or "")
                if what == "value":
                    numeric.add(tag)
                # A failed reading makes one bad row, and after it the tag has no value.
                if what == "value" or (what == "text" and tag not in numeric):
                    held[tag] = value
                else:
                    held.pop(tag, None)
        return at_now

    for block in blocks:
        done: list[_WideRow] = []
        for reading in block:
            moment, _, key, tag, value, _, _, error = reading
            if moment != now:
                done += close()
                now, at_now, by_key = moment, [], {}
            if error:
                at_now.append(_WideRow(reading, {}))
                continue
            rows = by_key.setdefault(key, [])
            if not rows or tag in rows[-1].values:
                rows.append(_WideRow(reading, {}))
                at_now.append(rows[-1])
            at = len(rows) - 1
            while at and tag not in rows[at - 1].values and len(rows) - at < 100:
                at -= 1
            rows[at].values[tag] = value
        yield done
    yield close()
