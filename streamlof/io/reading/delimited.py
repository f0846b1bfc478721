"""CSV and TSV. Every value is read as text, so that it can be written back as it came."""

import itertools
import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamlof.io.errors import InputError, NoRows
from streamlof.io.options import ReadOptions
from streamlof.io.reading.batch import InputBatch, text_table
from streamlof.io.reading.body import TableReader
from streamlof.io.reading.dialects import choose_dialect
from streamlof.io.reading.layout import SAMPLE_ROWS, find_layout
from streamlof.io.reading.source import Source, printable, unix_line_ends
from streamlof.io.reading.splitting import lines_of, split_rows

_WIDE_SPACES = "\xa0\u2000-\u200a\u202f\u3000"
_PIECE = 1 << 15
_AFTER_DATA = re.compile(r'\n[-",;\d][^\n]*\n')  # so that a title stays with the header below it
_UNCLOSED = "a quote is opened and never closed"
_MOST_REMARKS = 10_000  # lines starting with # above the table


class DelimitedReader(TableReader):
    def __init__(self, source: Source, options: ReadOptions) -> None:
        super().__init__(source.name)
        self._source, self._texts, self.encoding = source, source.texts(), source.encoding
        lines: list[str] = []
        layout = None
        first = max((options.header_line or 0) - 1, 0)
        for text in itertools.chain(self._texts, [""]):
            if text.count("\0", 0, 1000) > 10:
                raise InputError(
                    f"{self.name} is not text. The formats read are CSV, JSON, Parquet and Excel."
                )
            lines += lines_of(text)
            remarks = sum(1 for _ in itertools.takewhile(_is_remark, lines[first : first + _MOST_REMARKS]))
            enough = first + remarks + SAMPLE_ROWS
            if text and source.is_ahead and len(lines) < enough:
                continue
            self._dialect, rows = choose_dialect(lines[:enough], first, options.delimiter)
            layout = find_layout(rows, options) if rows else None
            if len(lines) >= enough or (layout and layout.settled):
                break
        if layout is None:
            raise NoRows(f"{self.name} has no rows.")
        if problem := source.undecodable("".join(layout.header)):
            raise InputError(f"The header of {self.name} is ", problem, ".")
        self._adopt(layout)
        self.delimiter = self._dialect.delimiter
        self.format = "tsv" if self.delimiter == "\t" else "csv"
        self._first, self._line = "".join(lines[layout.start :]), layout.start + 1

    def batches(self) -> Iterator[InputBatch]:
        held = ""
        for text in itertools.chain([self._first], self._texts, [None]):
            final, text = text is None, held + (text or "")
            if not text:
                continue
            batch, held = self._read_regular(text), ""
            if batch is None:
                batch, held = self._read_in_pieces(text, final)
            if len(batch):
                batch.progress = self._source.progress
                yield batch
        self._note_skipped()

    def _read_regular(self, text: str) -> InputBatch | None:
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
        if pc.any(
            pc.match_substring_regex(lines, rf'^[\s{_WIDE_SPACES}"\x{{{ord(self.delimiter):x}}}]*$')
        ).as_py():
            return None
        if not self._is_plain(table):
            return None
        start, self._line = self._line, self._line + len(lines)
        return InputBatch(self, table, range(start, self._line), lines)

    def _read_in_pieces(self, text: str, final: bool) -> tuple[InputBatch, str]:
        """So that one odd line slows only its own piece of the block."""
        parts, held, start = [], "", 0
        while start < len(text):
            cut = _AFTER_DATA.search(text, start + _PIECE)
            end = cut.end() if cut else len(text)
            piece, start = held + text[start:end], end
            part, held = self._read_regular(piece), ""
            if part is None:
                part, held = self._read_row_by_row(piece, final and end == len(text))
            parts.append(part)
        return InputBatch.joined(parts), held

    def _read_row_by_row(self, text: str, final: bool) -> tuple[InputBatch, str]:
        """The block's rows, and the text of an unfinished last one."""
        lines = lines_of(text)
        rows = list(split_rows(lines, self._dialect, final))
        used = rows[-1].end if rows else 0
        cells: list[list[str]] = []
        originals, numbers, errors = [], [], {}
        rows = [row for row in rows if not row.blank]
        data = self._data_among([(self._line + row.start, row.fields) for row in rows])
        for row, fields in zip(rows, data, strict=True):
            if fields is None:
                continue
            original = "".join(lines[row.start : row.end]).rstrip("\r\n")
            problem = self._source.undecodable(original) or (
                _UNCLOSED if row.unclosed else self._misfit(fields)
            )
            if problem:
                errors[len(cells)] = problem
            if problem or len(fields) != len(self.names) or fields is not row.fields:
                fields = [printable(field) for field in self._fitted(fields)]
                original = join_fields(fields, self.delimiter)
            cells.append(fields)
            originals.append(original)
            numbers.append(self._line + row.start)
        self._line += used
        batch = InputBatch(
            self, text_table(cells, self.names), numbers, pa.array(originals, pa.string()), errors
        )
        return batch, "".join(lines[used:])


def _is_remark(line: str) -> bool:
    return line.startswith("#")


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
    def needs_quotes(field: str) -> bool:
        return any(map(field.__contains__, f'"\r\n{delimiter}')) or (delimiter == " " and not field)

    return delimiter.join('"' + f.replace('"', '""') + '"' if needs_quotes(f) else f for f in fields)
