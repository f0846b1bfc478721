"""Where the table is in delimited text: its delimiter, its header and its first row.

General sniffers skip every row above a ragged one, and split `1,5;2,5` at its commas when few rows have
arrived. This one goes by where the numbers and dates are, and never passes over a row that holds them.
"""

import dataclasses
import functools
import re
from collections import Counter

import streamlof
from streamlof.cli.job import ReadOptions
from streamlof.io.errors import UserError
from streamlof.io.reading.batch import MAX_COLUMNS, clean_name
from streamlof.io.reading.splitting import Dialect, Row, split_rows
from streamlof.io.spelling.dates import looks_like_time

SAMPLE_LINES = 400

_NUMBER = re.compile(r"[-+−($€£¥ ]*[.,]?\d[\d.,' \xa0\u202f]*([eE][-+]?\d+)?[-)%€£$ ]*")
_UNIT = re.compile(
    r"[\[(].*[\])]|.{0,6}[°%/$€£µμ²³].{0,6}|-+|(deg ?)?[CFK]|deg|rpm|pp[mb]|psi[ag]?|lux|dB|EUR|USD|min|h"
    r"|[kMGmch]?(m|m3|g|s|l|L|A|V|W|Wh|VA|Hz|Pa|bar|N|Nm|J|B)"
)


@dataclasses.dataclass
class Layout:
    dialect: Dialect
    header: list[str]  # as written
    names: list[str]  # trimmed, and made unique
    start: int  # index of the first line of data
    notes: list[str]
    row_names: bool  # the first column has no name in the header
    settled: bool  # a row of data has been seen, so more lines would not move the header


def find_layout(lines: list[str], options: ReadOptions) -> Layout:
    first = max((options.header_line or 0) - 1, 0)
    lines = lines[: first + SAMPLE_LINES]
    dialect, rows = _choose_dialect(lines, first, options.delimiter)
    if not rows:
        return Layout(dialect, [], [], len(lines), [], row_names=False, settled=False)
    width = _usual_width(rows)
    if max(width, len(rows[0].fields)) > MAX_COLUMNS:
        raise UserError(f"The input has over {MAX_COLUMNS:,} columns.")
    values = _value_columns(rows, width)
    at = (
        _find_header(rows, width, values)
        if options.header_line is None
        else 0
        if options.header_line
        else None
    )
    notes, header, start, data = [], [], 0, rows
    if at is not None:
        header, start, data = rows[at].fields, rows[at].end, rows[at + 1 :]
        if at:
            notes.append(f"The header is on line {rows[at].start + 1}; the lines above it are not data.")
        if data and _is_units(data[0]) and (values or len(data) == 1):
            notes.append(f"Line {data[0].start + 1} holds units, not data.")
            start, data = data[0].end, data[1:]
    row_names = False
    if options.columns:
        header = list(options.columns)
        if data and len(header) != _usual_width(data):
            raise UserError(f"--columns has {len(header)} names, but rows have {_usual_width(data)} fields.")
    elif at is None:
        header = [f"column{number + 1}" for number in range(width)]
        notes.append("There is no header, so columns are numbered; --columns names them.")
    elif data:
        header, row_names = _fit_header(rows[at], data)
    if row_names:
        notes.append(
            "The header is one name short, so the first column is taken as row numbers, named 'row'."
        )
    settled = bool(data) and (bool(values) or width > 1)
    return Layout(dialect, header, _unique_names(header), start, notes, row_names, settled)


@functools.lru_cache(4096)
def _kind(cell: str) -> str:
    cell = cell.strip()
    if _NUMBER.fullmatch(cell[:64]) or looks_like_time(cell):
        return "value"
    return "text" if streamlof.infer_role("", cell) else "missing"


def _choose_dialect(lines: list[str], first: int, delimiter: str | None) -> tuple[Dialect, list[Row]]:
    def split(delimiter: str) -> tuple[Dialect, list[Row]]:
        padded = delimiter == " " or any(f'{delimiter} "' in line for line in lines[first : first + 20])
        dialect = Dialect(delimiter, padded)
        rows = split_rows(lines[first:], dialect, final=True)
        return dialect, [r._replace(start=r.start + first, end=r.end + first) for r in rows if not r.blank]

    def fit(candidate: tuple[Dialect, list[Row]]) -> float:
        dialect, rows = candidate
        width = _usual_width(rows)
        if width < 2:
            return 0.5 if dialect.delimiter == "," else 0
        even = [row for row in rows if len(row.fields) == width]
        cells = [cell for row in even[-10:] for cell in row.fields[:100]]
        values = sum(_kind(cell) == "value" for cell in cells) / len(cells)
        if dialect.delimiter == " ":  # the last resort: spaces are common inside values
            return 0.75 if values >= 0.5 else 0
        return len(even) / len(rows) + values

    if delimiter:
        return split(delimiter)
    return max((split(mark) for mark in "\t;|, " if mark == "," or any(mark in x for x in lines)), key=fit)


def _usual_width(rows: list[Row]) -> int:
    """The commonest number of fields in the later rows, where no title is. A tie goes to the wider."""
    counts = Counter(len(row.fields) for row in rows[len(rows) // 2 :])
    everywhere = Counter(len(row.fields) for row in rows)
    return max(counts, key=lambda width: (counts[width], everywhere[width], width), default=0)


def _value_columns(rows: list[Row], width: int) -> list[int]:
    later = [row.fields for row in rows[len(rows) // 2 :] if len(row.fields) == width][-20:]
    kinds = [Counter(map(_kind, column)) for column in zip(*later, strict=True)]
    return [index for index, seen in enumerate(kinds) if seen["value"] and seen["value"] >= seen["text"]]


def _find_header(rows: list[Row], width: int, values: list[int]) -> int | None:
    """Of the rows above the first row of data, the one with the most names."""

    def is_data(row: Row) -> bool:
        kinds = {_kind(row.fields[index]) for index in values} if len(row.fields) == width else set()
        counting = [cell.strip() for cell in row.fields if cell.strip()]
        numbered = len(counting) > 1 and counting == list(map(str, range(len(counting))))
        return "value" in kinds and "text" not in kinds and not (numbered and row is rows[0])

    def merit(index: int) -> tuple[int, bool, bool]:
        row = rows[index]
        names = {cell for cell in row.fields if _kind(cell) == "text"}
        stands_apart = index + 1 < len(rows) and rows[index + 1].start > row.end
        is_remark = stands_apart or row.fields[0].startswith("#") or row.fields[0].rstrip().endswith(":")
        return min(len(names), width), len(row.fields) == width, not is_remark

    if not values:  # all text: only a title's emptiness tells it from the header
        return next((index for index, row in enumerate(rows) if 2 * sum(map(bool, row.fields)) > width), 0)
    above = next((index for index, row in enumerate(rows) if is_data(row)), len(rows))
    return max(range(above), key=merit, default=None)


def _is_units(row: Row) -> bool:
    cells = [cell.strip() for cell in row.fields if cell.strip()]
    units = [cell for cell in cells if _UNIT.fullmatch(cell) and _kind(cell) == "text"]
    dashes = sum(cell == "-" for cell in cells)
    return bool(units) and 2 * (len(units) + dashes) >= len(cells) and "value" not in map(_kind, cells)


def _fit_header(header: Row, data: list[Row]) -> tuple[list[str], bool]:
    """The header with one name for each field of the rows, and whether their first is a row number."""
    width = _usual_width(data)
    names, usual = header.fields, [row.fields for row in data if len(row.fields) == width]
    if len(names) >= width:
        return (names if any(map(str.strip, names[width:])) else names[:width]), False
    if not any(cell.strip() for fields in usual for cell in fields[len(names) :]):
        return names + [""] * (width - len(names)), False
    numbers = {fields[0] for fields in usual if re.fullmatch(r"\d{1,8}", fields[0])}
    if len(names) == width - 1 > 1 and len(numbers) == len(usual):
        return ["row", *names], True
    raise UserError(
        f"The header on line {header.start + 1} has {len(names)} names, but rows have {width} fields. "
        "Name them all with --columns, or use --header-line (0 for none) or --delimiter."
    )


def _unique_names(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, written in enumerate(header, 1):
        name = clean_name(written.removeprefix("# ")) or f"column{number}"
        while name in names:
            name += f"_{number}"
        names[name] = None
    return list(names)
