"""CSV and TSV. Every value is read as text, so that it can be written back as it came."""

import itertools
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamlof.cli.job import ReadOptions
from streamlof.io.errors import UserError
from streamlof.io.reading.batch import Batch, Reader
from streamlof.io.reading.layout import SAMPLE_LINES, find_layout
from streamlof.io.reading.source import Source, printable, unix_line_ends
from streamlof.io.reading.splitting import Row, lines_of, split_rows


class DelimitedReader(Reader):
    def __init__(self, source: Source, options: ReadOptions) -> None:
        super().__init__(source, options)
        self._texts = source.texts()
        lines: list[str] = []
        for text in self._texts:
            if text.count("\0", 0, 1000) > 10:
                raise UserError(
                    f"{source.name} is not text. The formats read are CSV, JSON Lines and Parquet."
                )
            lines += lines_of(text)
            layout = find_layout(lines, options)
            if layout.settled or len(lines) >= SAMPLE_LINES + (options.header_line or 0):
                break
        if not lines or not layout.names:
            raise UserError(f"{source.name} has no rows.")
        if problem := source.undecodable("".join(layout.header)):
            raise UserError(f"The header of {source.name} is {problem}.")
        self.header, self.names, self.notes = layout.header, layout.names, layout.notes
        self._dialect, self.delimiter = layout.dialect, layout.dialect.delimiter
        self.format = "tsv" if self.delimiter == "\t" else "csv"
        if layout.row_names:
            self.left_out[self.names[0]] = "row numbers"
        self._first, self._line = "".join(lines[layout.start :]), layout.start + 1

    def batches(self) -> Iterator[Batch]:
        held = ""
        for text in itertools.chain([self._first], self._texts, [None]):
            final, text = text is None, held + (text or "")
            if not text:
                continue
            batch, held = self._read_regular(text), ""
            if batch is None:
                batch, held = self._read_row_by_row(text, final)
            if len(batch):
                batch.progress = self.source.progress
                yield batch

    def _read_regular(self, text: str) -> Batch | None:
        """A block in which each line is one whole row, at Arrow's speed. None for any other block."""
        if self._dialect.padded:
            return None
        try:
            data = unix_line_ends(text).encode()
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=self.names, use_threads=False, block_size=len(data) + 1),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(self.names, pa.string()), check_utf8=False
                ),
            )
        except (UnicodeEncodeError, pa.ArrowInvalid):
            return None
        lines = pc.split_pattern(pa.array([data], pa.binary()), b"\n").flatten()[:-1].view(pa.string())
        if len(lines) != len(table) or table.columns[-1][-1].as_py().endswith("\n"):
            return None
        if pc.any(pc.match_substring_regex(lines, rf'^[\s\pZ"\x{{{ord(self.delimiter):x}}}]*$')).as_py():
            return None
        start, self._line = self._line, self._line + len(lines)
        return Batch(table, range(start, self._line), lines)

    def _read_row_by_row(self, text: str, final: bool) -> tuple[Batch, str]:
        """The block's rows, and the text of an unfinished last one."""
        lines = lines_of(text)
        rows = list(split_rows(lines, self._dialect, final))
        used = rows[-1].end if rows else 0
        rows = [row for row in rows if not row.blank]
        cells, originals, errors = [], [], {}
        for index, row in enumerate(rows):
            original, fields = "".join(lines[row.start : row.end]).rstrip("\r\n"), row.fields
            problem = self.source.undecodable(original) or self._misfit(row)
            if problem:
                errors[index] = problem
            if problem or len(fields) != len(self.names):
                fields = [printable(field) for field in self._fitted(fields)]
                original = join_fields(fields, self.delimiter)
            cells.append(fields)
            originals.append(original)
        columns = [pa.array([fields[i] for fields in cells], pa.string()) for i in range(len(self.names))]
        numbers = [self._line + row.start for row in rows]
        self._line += used
        batch = Batch(pa.table(columns, self.names), numbers, pa.array(originals, pa.string()), errors)
        return batch, "".join(lines[used:])

    def _misfit(self, row: Row) -> str | None:
        if row.unclosed:
            return "a quote is opened and never closed"
        width = len(self.names)
        missing_names, extra_values = self.header[len(row.fields) :], row.fields[width:]
        if any(map(str.strip, missing_names + extra_values)):
            return f"{len(row.fields)} field{'s' * (len(row.fields) != 1)} where the header has {width}"
        return None

    def _fitted(self, fields: list[str]) -> list[str]:
        """Exactly one field for each column. Extra ones stay in the last, so that nothing is lost."""
        width = len(self.names)
        if any(map(str.strip, fields[width:])):
            return [*fields[: width - 1], self.delimiter.join(fields[width - 1 :])]
        return fields[:width] + [""] * (width - len(fields))


def quote(column: pa.Array, delimiter: str) -> pa.Array:
    """A column of text as CSV fields, quoted where they need it."""
    column = column.fill_null("")
    needs_quotes = pc.match_substring_regex(column, rf'["\r\n\x{{{ord(delimiter):x}}}]')
    if delimiter == " ":
        needs_quotes = pc.or_(needs_quotes, pc.equal(column, ""))
    if not needs_quotes.true_count:
        return column
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(column, '"', '""'), '"', "")
    return pc.if_else(needs_quotes, quoted, column)


def join_fields(fields: list[str], delimiter: str) -> str:
    return delimiter.join(quote(pa.array(fields, pa.string()), delimiter).to_pylist())
