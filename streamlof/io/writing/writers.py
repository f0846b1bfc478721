"""One writer for each format. In the input's own format, each row is its original text plus the results."""

import dataclasses
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamlof.io.errors import Option, spelt
from streamlof.io.reading.batch import InputBatch, Reader, column_text
from streamlof.io.reading.delimited import join_fields, quote
from streamlof.io.scored import Scored, reason_as_dict, show_reasons
from streamlof.io.writing.tables import NUMBER, plain_table, typed_table
from streamlof.streams.results import RESULT_FIELDS

_ARROW = {"number": pa.float64(), "truth": pa.bool_()}
_TYPES = {name: _ARROW[field.type] for name, field in RESULT_FIELDS.items() if field.type in _ARROW}
_FORMULA = r"(?s)^\s*(=.|[-+@].*[(|!])"

Indices = NDArray[np.intp]


def result_names(explain: bool, keyed: bool) -> list[str]:
    """The columns that are added to each row. `ready` shows in a score of 0, and incidents are told apart."""
    shown = [None, "alerts", *["keys"] * keyed]
    names = [name for name, field in RESULT_FIELDS.items() if field.only in shown and name != "ready"]
    return [*(names if explain else ["score", "is_outlier"]), "error"]


def without_formulas(text: pa.Array) -> pa.Array:
    """With an apostrophe before what a spreadsheet would run. The same array, if there is nothing such."""
    if not (formulas := pc.match_substring_regex(text, _FORMULA)).true_count:
        return text
    return pc.if_else(formulas, pc.binary_join_element_wise("'", text, ""), text)


def free_names(results: Sequence[str], taken: Collection[str]) -> list[str]:
    """Names for the results that overwrite none of the input's."""
    lower_case = {name.lower() for name in taken}

    def free(name: str) -> str:
        return free(f"streamlof_{name}") if name in lower_case else name

    return [free(name) for name in results]


@dataclasses.dataclass(frozen=True)
class Output:
    """What to write, and how."""

    stream: Any
    reader: Reader
    first: InputBatch | None
    results: Sequence[str]
    spell: Callable[[Option], str]  # the options that a bad row's reason names


class Writer:
    def __init__(self, output: Output) -> None:
        self._stream, self._reader, self._results = output.stream, output.reader, output.results
        self._spell = output.spell
        self.names = free_names(output.results, output.reader.names)
        self.notes: set[str] = set()

    def write(self, scored: Scored, rows: Indices) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Write whatever ends the format."""

    def _result(self, scored: Scored, name: str, rows: Indices) -> pa.Array:
        values: Any
        if name in ("error", "reasons"):
            values = np.full(len(scored.batch), None)
            if name == "error":
                values[list(scored.errors)] = [spelt(error, self._spell) for error in scored.errors.values()]
            else:
                flagged = scored.found.is_outlier
                values[flagged] = list(map(show_reasons, scored.found.reasons[flagged]))
        else:
            values = getattr(scored.found, name)
        mask = ~np.isfinite(values[rows]) if _TYPES.get(name) == pa.float64() else None
        return pa.array(values[rows], _TYPES.get(name, pa.string()), mask=mask)

    def _write_lines(self, lines: pa.Array) -> None:
        whole = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer()
        self._stream.write(whole.to_pybytes() + b"\n")
        self._stream.flush()


def _take(rows: Any, indices: Indices) -> Any:
    return rows if len(indices) == len(rows) else rows.take(indices)


class DelimitedWriter(Writer):
    def __init__(self, output: Output, delimiter: str, decimal_comma: Callable[[], bool]) -> None:
        super().__init__(output)
        self._delimiter, self._decimal_comma = delimiter, decimal_comma
        self._comma: bool | None = None
        reader = output.reader
        header, self._tabulate = plain_table(reader, output.first)
        self.names = free_names(output.results, [*reader.names, *header])
        header = self._inert(pa.array(header, pa.string()), reader).to_pylist()
        # Excel reads accents in UTF-8 only after a byte-order mark.
        mark = "\ufeff" if reader.delimiter and reader.encoding != "utf-8" else ""
        self._write_lines(pa.array([mark + join_fields(header + self.names, delimiter)]))

    def write(self, scored: Scored, rows: Indices) -> None:
        batch = scored.batch
        if self._delimiter == self._reader.delimiter and not isinstance(batch.original, pa.Table):
            parts = [_take(batch.original, rows)]
        else:
            table = _take(self._tabulate(batch), rows)
            texts = (
                self._inert(column_text(column.combine_chunks()), batch.origin) for column in table.columns
            )
            parts = [quote(text, self._delimiter) for text in texts]
        if self._comma is None:
            self._comma = self._delimiter != "," and self._decimal_comma()
        for name in self._results:
            text = self._result(scored, name, rows).cast(pa.string())
            if name not in _TYPES:
                text = quote(text, self._delimiter)
            elif self._comma:
                text = pc.replace_substring(text, ".", ",")
            parts.append(text)
        self._write_lines(pc.binary_join_element_wise(*parts, self._delimiter, null_handling="replace"))

    def _inert(self, text: pa.Array, origin: Reader) -> pa.Array:
        """Text from any other format must not turn into a formula when a spreadsheet opens the CSV."""
        inert = text if origin.delimiter else without_formulas(text)
        if inert is not text:
            self.notes.add(
                "Text that a spreadsheet would run as a formula was written with a leading apostrophe."
            )
        return inert


class JsonWriter(Writer):
    _encode = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode

    def write(self, scored: Scored, rows: Indices) -> None:
        columns = [self._values(scored, name, rows) for name in self._results]
        names, lines = set(self.names), []
        for (text, fields), *values in zip(self._objects(scored, rows), *columns, strict=True):
            own = self.names if names.isdisjoint(fields) else free_names(self.names, fields)
            opening = text.rstrip()[:-1].rstrip()
            results = self._encode(dict(zip(own, values, strict=True)))
            lines.append(opening + (b"" if opening.endswith(b"{") else b",") + results[1:] + b"\n")
        self._stream.write(b"".join(lines))
        self._stream.flush()

    def _values(self, scored: Scored, name: str, rows: Indices) -> list[Any]:
        if name == "reasons":
            return [list(map(reason_as_dict, reasons)) for reasons in scored.found.reasons[rows]]
        return self._result(scored, name, rows).to_pylist()

    def _objects(self, scored: Scored, rows: Indices) -> list[tuple[bytes, Collection[str]]]:
        """Each row as a JSON object, with the names that it has taken if they may differ from row to row."""
        batch = scored.batch
        if self._reader.has_records:
            texts = _take(batch.original, rows).to_pylist()
            return [
                (self._encode({"raw": text}), ())
                if index in batch.errors
                else (text.encode(), {name.partition(".")[0] for name in batch.rows[index]})
                for index, text in zip(rows.tolist(), texts, strict=True)
            ]
        table = _take(batch.rows if self._reader.is_text else batch.original, rows)
        columns = [self._json_values(column) for column in table.columns]
        names = table.column_names
        return [(self._encode(dict(zip(names, row, strict=True))), ()) for row in zip(*columns, strict=True)]

    def _json_values(self, column: pa.ChunkedArray) -> list[Any]:
        if self._reader.is_text:
            is_number = re.compile(NUMBER, re.ASCII).fullmatch
            return [
                msgspec.Raw(text) if text and is_number(text) else text or None for text in column.to_pylist()
            ]
        return (column.cast(pa.string()) if pa.types.is_temporal(column.type) else column).to_pylist()


class ParquetWriter(Writer):
    _GROUP_BYTES = 1 << 24

    def __init__(self, output: Output) -> None:
        import pyarrow.parquet

        super().__init__(output)
        schema, self._tabulate = typed_table(output.reader, output.first)
        self.names = free_names(output.results, schema.names)
        for name, result in zip(self.names, output.results, strict=True):
            schema = schema.append(pa.field(name, _TYPES.get(result, pa.string())))
        self._file = pyarrow.parquet.ParquetWriter(output.stream, schema)
        self._held: list[pa.Table] = []
        self._held_bytes = 0

    def write(self, scored: Scored, rows: Indices) -> None:
        columns = _take(self._tabulate(scored.batch), rows).columns
        results = [self._result(scored, name, rows) for name in self._results]
        self._held.append(pa.table(columns + results, schema=self._file.schema))
        self._held_bytes += self._held[-1].nbytes
        if self._held_bytes > self._GROUP_BYTES or len(self._held) > 2000:
            self._write_group()

    def close(self) -> None:
        with self._file:
            self._write_group()

    def _write_group(self) -> None:
        held, self._held, self._held_bytes = self._held, [], 0
        if held:
            self._file.write_table(pa.concat_tables(held))
