"""A batch as it was read, turned into the rows that the model takes. Roles stay the library's to infer."""

import dataclasses
import itertools
import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

import streamlof
from streamlof.fields.values import CARRIED, UNREADABLE
from streamlof.io.columns import Preview, present
from streamlof.io.errors import InputError, Message, Option
from streamlof.io.options import MARKS, ReadOptions
from streamlof.io.reading.batch import MAX_COLUMNS, InputBatch, Reader, Record, as_text
from streamlof.io.reading.cells import is_quantity
from streamlof.io.spelling.numbers import NumberColumn, settle_mark, spells_numbers
from streamlof.io.times import Times, disorder

_TOTALS = r"(?i)^\s*((grand |sub-?)?totals?|sum|summe|gesamt|average|avg|mean|min(imum)?|max(imum)?)\s*:?\s*$"
_FIRST_VALUES = 20


@dataclasses.dataclass
class Prepared:
    """A batch, and its rows as `detect_many` takes them. Those that could not be read are bad rows there."""

    batch: InputBatch
    rows: pa.Table | list[Record]
    times: pa.Array | None  # null where a time is missing or cannot be read

    def part(self, start: int, end: int) -> "Prepared":
        times = None if self.times is None else self.times[start:end]
        return Prepared(self.batch.part(start, end), self.rows[start:end], times)


class Preparer:
    def __init__(
        self,
        reader: Reader,
        options: ReadOptions,
        preview: Preview,
        fields: "streamlof.Fields",
        keys: Sequence[str],
        label: str | None,
    ) -> None:
        self._reader, self._options, self._fields, self._keys = reader, options, fields, keys
        wanted = {*keys, fields.time, *(fields.features or ()), *fields.categorical}
        wanted |= {*fields.numeric, *fields.log, *fields.cyclic, *fields.totals}
        times = [name for name in preview.times + preview.clocks if name not in wanted]
        unasked = [name for name in preview.event_times if name in times]
        unasked = [name for name in unasked if name not in fields.ignore] or unasked
        time = str(fields.time) if fields.time else unasked[0] if len(unasked) == 1 else None
        self.times = Times(reader, time, preview.clock_for(time), options) if time else None
        self.needs_times = bool(fields.time)
        self.left_out = dict.fromkeys(times, "time")
        self.left_out |= {name: why for name, why in reader.left_out.items() if name not in wanted}
        self.left_out |= {
            n: "ignored" for n in reader.names if n not in wanted and fields.role_of(n) == "ignored"
        }
        if label:
            self.left_out[label] = "label"
        self._opens_with_time = reader.names[:1] in ([time], times[:1])
        self._missing = _pattern_of(options.missing)
        self._numbers: dict[str, NumberColumn] = {}
        self._kept = wanted | {time}  # the names of JSON fields that need no second look
        self._delimiter = reader.delimiter
        samples = preview.samples if reader.has_records else {}
        self._quantities = [name for name, sample in samples.items() if _has_units(sample)]  # JSON's text
        self._noted: set[str] = set()
        self._is_first = True

    @property
    def decimal_comma(self) -> bool:
        return any(column.mark == "," for column in list(self._numbers.values()))

    @property
    def units(self) -> dict[str, str]:
        """The unit in which each column is read, where one was written."""
        return {name: column.unit for name, column in self._numbers.items() if column.unit}

    def prepare(self, batch: InputBatch) -> Prepared:
        if batch.origin.delimiter != self._delimiter:  # the next file, from another program
            self._delimiter = batch.origin.delimiter
            for column in self._numbers.values():
                column.mark = MARKS.get(self._options.decimal or "")
        self._mark_totals(batch)
        times = self._read_times(batch)
        prepare = self._records if isinstance(batch.rows, list) else self._table
        return Prepared(batch, prepare(batch, times), times)

    def _mark_totals(self, batch: InputBatch) -> None:
        """A spreadsheet's totals row has its caption where the other rows have a time or an id."""
        if not self._reader.is_text:
            return
        name = self._reader.names[0]
        captions = pc.match_substring_regex(batch.text(name), _TOTALS)
        if captions.true_count and (self._opens_with_time or streamlof.infer_role(name, "a") == "id"):
            batch.errors |= dict.fromkeys(pc.indices_nonzero(captions).to_pylist(), "a totals row, not data")

    def _read_times(self, batch: InputBatch) -> pa.Array | None:
        """Times that nobody asked for cost a note if they are of no use, and never a row."""
        if self.times is None:
            return None
        try:
            times = self.times.read(batch)
            if self._is_first and (problem := disorder(times)):
                problem = f"{self.times.name!r} {problem}, and rows are scored in the order of the input."
                if not self.needs_times:
                    raise InputError(problem)
                self._note("order", problem)
        except InputError as error:
            if self.needs_times:
                raise
            self._kept.discard(self.times.name)
            self.times = None
            self._note("unused", Message("The times are not used. ", error.message))
            return None
        self._is_first = False
        if times.null_count:
            self._mark_timeless(batch, self.times, pc.indices_nonzero(times.is_null()).to_pylist())
        return times

    def _mark_timeless(self, batch: InputBatch, times: Times, rows: list[int]) -> None:
        for index, text in zip(rows, times.text(batch).take(rows).to_pylist(), strict=True):
            problem = f"{text!r} is not a time" if present([text]) else "the time is missing"
            if not self._fields.time and index not in batch.errors:
                self._note(
                    "time", f"{batch.where(index)}: {problem}. Such rows are taken to follow the one before."
                )
            elif present([text]):
                batch.errors.setdefault(index, f"field {times.name!r}: {problem}")

    def _note(self, subject: str, note: str) -> None:
        if subject not in self._noted:
            self._noted.add(subject)
            self._reader.notes.append(note)

    def _records(self, batch: InputBatch, times: pa.Array | None) -> list[Record]:
        rows = [row if row.keys() <= self._kept else self._usable(row) for row in batch.rows]
        if self._missing:
            is_missing = re.compile(self._missing).match
            rows = [{k: None if is_missing(as_text(v) or "") else v for k, v in row.items()} for row in rows]
        columns = {
            name: self._read_text(batch, name, self._plain(batch.text(name))).to_pylist()
            for name in self._quantities
            if name not in self.left_out
        }
        if self.times and times is not None:
            columns[self.times.name] = times.to_numpy(False).tolist()
        if columns:
            rows = list(map(dict, rows))  # the batch keeps its own as they were written
        for name, values in columns.items():
            for row, value in zip(rows, values, strict=True):
                row[name] = value
        for index, problem in batch.errors.items():
            rows[index] = rows[index] | {UNREADABLE: str(problem)}
        return rows

    def _usable(self, row: Record) -> Record:
        usable = {name: value for name, value in row.items() if name in self._kept or self._keeps(name)}
        if len(self._kept) < MAX_COLUMNS:
            self._kept.update(usable)
        return usable

    def _keeps(self, name: str) -> bool:
        return name not in self.left_out and self._fields.role_of(name) != "ignored"

    def _table(self, batch: InputBatch, times: pa.Array | None) -> pa.Table:
        table: pa.Table = batch.rows
        time = self.times.name if self.times else None
        names = [name for name in table.column_names if name not in self.left_out and name != time]
        columns = {name: self._plain(table[name].combine_chunks()) for name in names}
        texts = [name for name in names if pa.types.is_string(columns[name].type)]
        for name in texts:  # first all, since one column's decimal mark can settle another's
            self._meet(name, columns[name])
        columns |= {name: self._read_text(batch, name, columns[name]) for name in texts}
        if time:
            columns = {time: times} | columns
        if batch.carried is not None and batch.carried.null_count < len(batch):
            columns[CARRIED] = batch.carried
        if batch.errors:
            columns[UNREADABLE] = pa.array(map(batch.errors.get, range(len(batch))), pa.string())
        return pa.table(columns) if columns else table.select([])

    def _plain(self, column: pa.Array) -> pa.Array:
        """Parquet's many types as the few that the library takes, and the user's missing values as nulls."""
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

    def _meet(self, name: str, text: pa.Array) -> None:
        """Tell whether a column spells numbers, and with which mark. Words at first do not settle it."""
        if name not in self._numbers and name not in self._keys:
            role = self._fields.role_of(name) or streamlof.infer_role(name, 1, self._fields.is_feature(name))
            if role in ("category", "id", "ignored") or not pc.match_substring_regex(text, r"\pN").true_count:
                return
            text = text.drop_null()
            ends = (
                present(text[: _FIRST_VALUES * 10].to_pylist()),
                present(text[-_FIRST_VALUES * 10 :].to_pylist()),
            )
            if any(spells_numbers(pa.array(values)) for values in ends if values):
                mark, unit = MARKS.get(self._options.decimal or ""), self._options.units.get(name)
                self._numbers[name] = NumberColumn(name, mark, unit)
        if name in self._numbers:
            self._numbers[name].learn_mark(text)

    def _read_text(self, batch: InputBatch, name: str, text: pa.Array) -> pa.Array:
        def settle(column: NumberColumn, index: int, value: str) -> str:
            readers = dict.fromkeys([batch.origin, self._reader])
            later = itertools.chain.from_iterable(reader.look_ahead() for reader in readers)
            rest = (part.text(name) for part in later if part.origin.delimiter == self._delimiter)
            return settle_mark(
                column, value, batch.where(index), self._numbers.values(), self._delimiter, rest
            )

        def refuse(rows: list[int], problem: str) -> None:
            """A file can be mended and scored again. A pipe goes on, without these rows."""
            rows = [row for row in rows if row not in batch.errors]
            if rows and self._reader.is_whole:
                raise InputError(
                    f"{name!r} {problem}: {text[rows[0]].as_py()!r} ({batch.where(rows[0])}). ",
                    Message(
                        "Give it one unit, or take its values as labels with ",
                        Option("categorical", name),
                        ".",
                    ),
                )
            batch.errors |= dict.fromkeys(rows, f"field {name!r} {problem}")

        if isinstance(batch.rows, list):
            self._meet(name, text)
        if not (column := self._numbers.get(name)):
            return text
        numbers = column.read(text, batch.origin.units.get(name, ""), settle, refuse)
        if column.converted:
            self._note(
                f"unit of {name}",
                f"{name!r} is read in {column.unit}; values in {column.converted} are converted.",
            )
        return numbers


def _has_units(sample: list[str]) -> bool:
    return 2 * sum(map(is_quantity, sample[:_FIRST_VALUES])) > len(sample[:_FIRST_VALUES])


def _pattern_of(missing: Sequence[str]) -> str | None:
    """Matches the values that the user calls missing; -999 stands for -999.0 too."""
    spellings = [
        re.escape(value) + (r"([.,]0*)?" if value.lstrip("-").isdigit() else "") for value in missing
    ]
    return rf"^\s*({'|'.join(spellings)})\s*$" if spellings else None
