"""Where the table is among the first rows of a text or a sheet: its names, its units and its first row.

General sniffers skip every row above a ragged one. This one goes by where the numbers and dates are, and
never passes over a row that could be data.
"""

import dataclasses
import itertools
import re

from streamlof.io.errors import InputError, Message, Option
from streamlof.io.options import ReadOptions
from streamlof.io.reading.batch import MAX_COLUMNS, clean_name
from streamlof.io.reading.cells import Shape, describes, kind, unit_in, usual_width
from streamlof.io.reading.header import end_of_header, find_header
from streamlof.io.reading.splitting import Row
from streamlof.io.spelling.dates import order_stated

SAMPLE_ROWS = 400


@dataclasses.dataclass
class Layout:
    shape: Shape
    header: list[str]  # one name for each column, as written
    names: list[str]  # trimmed, and made unique
    above: list[Row]  # every row above the data
    written: list[str]  # the one of them that has the names, if any
    units: dict[str, str]
    date_order: str | None
    shortest: int  # the fewest fields that a row may have
    row_names: bool  # the first column has no name in the header
    settled: bool  # a row of data has been seen, so more rows would not move the header
    notes: list[str]

    @property
    def start(self) -> int:
        """The index of the first line of data."""
        return self.above[-1].end if self.above else 0


def find_layout(rows: list[Row], options: ReadOptions, unit: str = "line") -> Layout:
    """`rows` are not blank, and start at the header if the options give its line."""
    rows = _first_block(rows)
    shape = Shape.of(rows)
    if max(shape.width, len(rows[0].fields)) > MAX_COLUMNS:
        raise InputError(f"The input has over {MAX_COLUMNS:,} columns.")
    at = find_header(rows, shape) if options.header_line is None else 0 if options.header_line else None
    end = 0 if at is None else end_of_header(rows, at, shape)
    data, notes, row_names = rows[end:], [], False
    written = [] if at is None else rows[at].fields
    stack = [] if at is None else _stack(rows[:end], at, shape)
    if at:
        notes.append(f"The header is on {unit} {rows[at].start + 1}; the {unit}s above it are not data.")
    if at is not None and end > at + 1:
        first, last = rows[at + 1].start + 1, rows[end - 1].start + 1
        lines = f" {first} holds units" if first == last else f"s {first} to {last} hold units and the like"
        notes.append(f"{unit.capitalize()}{lines}, not data.")
    if options.columns:
        header = list(options.columns)
        if data and len(header) != usual_width(data):
            raise InputError(
                Option("columns"), f" has {len(header)} names, but rows have {usual_width(data)} fields."
            )
    elif at is None:
        header = [f"column{number + 1}" for number in range(shape.width)]
        notes.append(
            Message("There is no header, so columns are numbered; ", Option("columns"), " names them.")
        )
    else:
        header, row_names = _fit_header(rows[at], data) if data else (written, False)
        header = _completed(header, [row for row in stack if not describes(row)], shape) if stack else header
    if row_names:
        notes.append(
            "The header is one name short, so the first column is taken as row numbers, named 'row'."
        )
    names = _unique_names(header)
    below = [row.fields for row in rows[(at or 0) + 1 : end]]
    units = {n: unit_in(c) for row in below[::-1] for n, c in zip(names, row, strict=False) if unit_in(c)}
    order = next(filter(None, map(order_stated, itertools.chain(written, *below))), None)
    named = max((index + 1 for index, name in enumerate(header) if name.strip()), default=0)
    shortest = named
    if shape.width < named and sum(len(row.fields) == shape.width for row in data) >= 10:
        # Some loggers write a row's last fields, such as their own events, only when those have a value.
        shortest = shape.width
        notes.append(f"Most rows end before {names[shortest]!r}, and have no value from there on.")
    seen_data = any(shape.is_surely_data(row.fields) for row in data) and (at is not None or len(rows) > 4)
    settled = seen_data or (bool(data) and shape.width > 1 and (len(rows) > 8 or not _is_titled(rows)))
    return Layout(
        shape, header, names, rows[:end], written, units, order, shortest, row_names, settled, notes
    )


def _first_block(rows: list[Row]) -> list[Row]:
    """The rows before the header comes again, since its columns may then be in another order."""
    words: set[str] = set()
    with_values = 0
    for index, row in enumerate(rows):
        if any(kind(cell) == "value" for cell in row.fields[:100]):
            with_values += 1
        elif with_values < 10:
            words.update(cell for cell in row.fields if kind(cell) == "text")
        elif len(words.intersection(row.fields)) > 1:
            return rows[:index]
    return rows


def _is_titled(rows: list[Row]) -> bool:
    return len({len(row.fields) for row in rows}) > 1 or rows[0].fields[0].startswith("#")


def _stack(rows: list[Row], at: int, shape: Shape) -> list[list[str]]:
    """The other lines of a header of several, the nearest to the names first."""
    first = at
    while first and rows[first - 1].end == rows[first].start and any(rows[first - 1].fields[1:]):
        first -= 1
    nearest = sorted(set(range(first, len(rows))) - {at}, key=lambda index: abs(index - at))
    lines = [rows[index].fields for index in nearest]
    return [fields for fields in lines if len(fields) == shape.width and not shape.is_annotation(fields)]


def _completed(header: list[str], stack: list[list[str]], shape: Shape) -> list[str]:
    """The names, with those that are blank or repeated made whole from the header's other lines."""
    header = list(header)
    if shape.time is not None and not header[shape.time].strip():
        header[shape.time] = next((row[shape.time] for row in stack if row[shape.time].strip()), "time")
    repeated = {name for name in header if name.strip() and header.count(name) > 1}
    for row in stack if repeated and len(header) == shape.width else ():
        groups = itertools.accumulate([cell.strip() for cell in row], _over_merged_cells)
        whole = [
            f"{g} {name}".strip() if name in repeated else name
            for g, name in zip(groups, header, strict=True)
        ]
        if all(whole.count(name) == 1 for name in whole if name.strip()):
            return whole
    return header


def _over_merged_cells(left: str, cell: str) -> str:
    return cell or left


def _fit_header(header: Row, data: list[Row]) -> tuple[list[str], bool]:
    """The header with one name for each field of the rows, and whether their first is a row number."""
    width = usual_width(data)
    names, usual = header.fields, [row.fields for row in data if len(row.fields) == width]
    if names[0] == "#" and len(names) == width + 1 and not usual[0][0].isdigit():
        return names[1:], False
    if len(names) >= width:
        return (names if any(map(str.strip, names[width:])) else names[:width]), False
    if not any(cell.strip() for fields in usual for cell in fields[len(names) :]):
        return names + [""] * (width - len(names)), False
    numbers = {fields[0] for fields in usual if re.fullmatch(r"\d{1,8}", fields[0])}
    if len(names) == width - 1 > 1 and len(numbers) == len(usual):
        return ["row", *names], True
    raise InputError(
        f"The header on line {header.start + 1} has {len(names)} names, but rows have {width} fields. ",
        Message("Name them all with ", Option("columns"), ", or use ", Option("header_line")),
        Message(" (0 for none) or ", Option("delimiter"), "."),
    )


def _unique_names(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, written in enumerate(header, 1):
        name = clean_name(written.removeprefix("# ")) or f"column{number}"
        while name in names:
            name += f"_{number}"
        names[name] = None
    return list(names)
