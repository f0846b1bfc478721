"""Delimited text split into records one at a time, with their line numbers."""

import csv
import io
from collections.abc import Iterator
from typing import NamedTuple

from streamlof.io.reading.source import MAX_LINE

MAX_RECORD_LINES = 500

csv.field_size_limit(2 * MAX_LINE)


class Dialect(NamedTuple):
    delimiter: str
    padded: bool = False  # spaces follow the delimiter, and belong to no value


class Row(NamedTuple):
    start: int  # index of its first line
    end: int
    fields: list[str]
    unclosed: bool = False

    @property
    def blank(self) -> bool:
        return not any(map(str.strip, self.fields))


def lines_of(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def split_rows(lines: list[str], dialect: Dialect, final: bool) -> Iterator[Row]:
    """The rows in `lines`. Unless they are `final`, this stops at a row whose end is still to come.

    A quote that is not properly closed spoils its own line only, not the lines it would swallow.
    """
    start = 0
    while start < len(lines):
        row = _row_at(lines, start, dialect, final)
        if row is None:
            return
        yield row
        start = row.end


def _row_at(lines: list[str], start: int, dialect: Dialect, final: bool) -> Row | None:
    def reader(lines: list[str], strict: bool) -> "csv._reader":  # type: ignore[name-defined]
        return csv.reader(lines, delimiter=dialect.delimiter, skipinitialspace=dialect.padded, strict=strict)

    line = lines[start].rstrip("\r\n")
    if '"' not in line and not dialect.padded:
        return Row(start, start + 1, line.split(dialect.delimiter))
    alone = reader([line, ""], strict=False)
    fields = next(alone)
    if alone.line_num == 1:
        return Row(start, start + 1, fields)
    # The empty line added at the end is read only if the quote is still open there.
    following = lines[start : start + MAX_RECORD_LINES]
    together = reader([*following, ""], strict=True)
    try:
        fields = next(together)
        return Row(start, start + together.line_num, fields)
    except csv.Error:
        if together.line_num > len(following) and len(following) < MAX_RECORD_LINES and not final:
            return None
        return Row(start, start + 1, line.split(dialect.delimiter), unclosed=True)
