"""A batch as it was read, turned into the rows that the model takes. Roles stay the library's to infer."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import streamlof
from streamlof.cli.job import ReadOptions
from streamlof.io.columns import Survey, sample_of
from streamlof.io.reading.batch import MAX_COLUMNS, Batch, Reader, Record, as_text
from streamlof.io.spelling.dates import TimeColumn
from streamlof.io.spelling.numbers import NumberColumn, settle_mark

_TOTALS = r"(?i)^\s*((grand |sub-?)?totals?|sum|summe|gesamt|average|mean)\s*:?\s*$"
_FIRST_VALUES = 20
_LISTS = "lists"


class Preparer:
    def __init__(
        self,
        reader: Reader,
        options: ReadOptions,
        survey: Survey,
        fields: "streamlof.Fields",
        key: str | None,
        label: str | None,
    ) -> None:
        self._reader, self._decimal = reader, options.decimal
        event_time = None if fields.time is None else str(fields.time)
        wanted = {key, event_time, *(fields.features or ()), *fields.categorical}
        wanted |= {*fields.numeric, *fields.log, *fields.cyclic}
        times = [name for name in survey.times + survey.clocks if name not in wanted]
        self.time = event_time or next(iter(times), None)
        self._clock = survey.clock_for(self.time)
        self._event_time = TimeColumn(event_time, options.time_format) if event_time else None
        self.left_out = dict.fromkeys(times, "time")
        self.left_out |= {name: why for name, why in reader.left_out.items() if name not in wanted}
        if label:
            self.left_out[label] = "label"
        self._fields, self._key = fields, key
        self._missing = _pattern_of(options.missing)
        self._numbers: dict[str, NumberColumn] = {}
        self._samples: dict[str, list[str]] = {}
        self._scalars = set(wanted)

    @property
    def decimal_comma(self) -> bool:
        return any(column.mark == "," for column in list(self._numbers.values()))

    def times(self, batch: Batch) -> pa.Array:
        """The time of each row, as it was written."""
        assert self.time is not None
        text = batch.text(self.time)
        if self._clock:
            parts = map(pc.utf8_trim_whitespace, (text, batch.text(self._clock)))
            return pc.binary_join_element_wise(*parts, " ")
        return text

    def prepare(self, batch: Batch) -> pa.Table | list[Record]:
        """The rows of `batch` that have no error so far."""
        self._mark_totals(batch)
        good = np.ones(len(batch), bool)
        good[list(batch.errors)] = False
        if isinstance(batch.rows, list):
            return [row for row, keep in zip(self._records(batch), good, strict=True) if keep]
        table = self._table(batch)
        return table.filter(good) if batch.errors else table

    def _mark_totals(self, batch: Batch) -> None:
        """A spreadsheet's totals row has its caption where the other rows have a time or an id."""
        if not self._reader.delimiter:
            return
        name = self._reader.names[0]
        captions = pc.match_substring_regex(batch.text(name), _TOTALS)
        if captions.true_count and (name == self.time or streamlof.infer_role(name, "a") == "id"):
            batch.errors |= dict.fromkeys(pc.indices_nonzero(captions).to_pylist(), "a totals row, not data")

    def _records(self, batch: Batch) -> list[Record]:
        rows = [row if row.keys() <= self._scalars else self._usable(row) for row in batch.rows]
        if self._missing:
            is_missing = re.compile(self._missing).match
            rows = [{k: None if is_missing(as_text(v) or "") else v for k, v in row.items()} for row in rows]
        if self._event_time:
            times = self._read_times(batch).to_pylist()
            rows = [row | {self._event_time.name: time} for row, time in zip(rows, times, strict=True)]
        return rows

    def _usable(self, row: Record) -> Record:
        """A field that has only ever held lists is left out. In any other, a list makes a bad row."""
        usable = {}
        for name, value in row.items():
            if name not in self._scalars:
                if value is None or self.left_out.get(name, _LISTS) != _LISTS:
                    continue
                if isinstance(value, list):
                    if len(self.left_out) < MAX_COLUMNS:
                        self.left_out[name] = _LISTS
                    continue
                self.left_out.pop(name, None)
                if len(self._scalars) < MAX_COLUMNS:
                    self._scalars.add(name)
            usable[name] = value
        return usable

    def _table(self, batch: Batch) -> pa.Table:
        table: pa.Table = batch.rows
        names = [name for name in table.column_names if name not in self.left_out]
        columns = {name: self._plain(table[name].combine_chunks()) for name in names}
        texts = [name for name in names if pa.types.is_string(columns[name].type) and name != self.time]
        for name in texts:
            if name not in self._numbers and len(self._samples.get(name, ())) < _FIRST_VALUES:
                self._meet(batch, name, columns[name])
        for name in texts:
            columns[name] = self._read_text(batch, name, columns[name])
        if self._event_time and not pa.types.is_timestamp(columns[self._event_time.name].type):
            columns[self._event_time.name] = self._read_times(batch)
        return pa.table(columns) if columns else table.select([])

    def _plain(self, column: pa.Array) -> pa.Array:
        """Parquet's many types as the few that the library takes, and --missing values as nulls."""
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if pa.types.is_duration(column.type):
            column = pc.divide(column.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1e6)
        elif pa.types.is_decimal(column.type):
            column = column.cast(pa.string()).cast(pa.float64())
        elif pa.types.is_large_string(column.type) or pa.types.is_string_view(column.type):
            column = column.cast(pa.string())
        if self._missing and not pa.types.is_nested(column.type):
            column = pc.if_else(
                pc.match_substring_regex(column.cast(pa.string()), self._missing), None, column
            )
        return column

    def _meet(self, batch: Batch, name: str, text: pa.Array) -> None:
        """Tell from a column's first values whether it spells numbers, and with which decimal mark."""
        sample = self._samples.setdefault(name, [])
        sample += sample_of(batch, name)[: _FIRST_VALUES - len(sample)].to_pylist()
        role = self._fields.role_of(name) or streamlof.infer_role(name, 1, self._fields.is_feature(name))
        if sample and name != self._key and role in ("number", "log", "cyclic"):
            column = NumberColumn(name, sample, self._decimal)
            if column.share_of_numbers(pa.array(sample)) >= 0.5:
                self._numbers[name] = column
                column.learn_mark(text)

    def _read_text(self, batch: Batch, name: str, text: pa.Array) -> pa.Array:
        def settle(column: NumberColumn, index: int, value: str) -> str:
            where = f"{self._reader.unit} {batch.lines[index]}"
            others = self._numbers.values()
            rest = (later.text(name) for later in self._reader.look_ahead())
            return settle_mark(column, value, where, others, self._reader.delimiter, rest)

        if column := self._numbers.get(name):
            return column.read(text, settle)
        return pc.utf8_normalize(pc.utf8_trim_whitespace(text), "NFC")

    def _read_times(self, batch: Batch) -> Any:
        def rest() -> Iterator[pa.Array]:
            return map(self.times, self._reader.look_ahead())

        assert self._event_time is not None
        return self._event_time.read(self.times(batch), rest())


def _pattern_of(missing: Sequence[str]) -> str | None:
    """Matches the --missing values; -999 stands for -999.0 too."""
    spellings = [
        re.escape(value) + (r"([.,]0*)?" if value.lstrip("-").isdigit() else "") for value in missing
    ]
    return rf"^\s*({'|'.join(spellings)})\s*$" if spellings else None
