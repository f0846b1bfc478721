"""Which of a table's first rows holds its names, and which others belong to its header."""

import re

from streamlof.io.reading.cells import Shape, describes, kind, unit_in
from streamlof.io.reading.splitting import Row

_TIME_WORD = re.compile(r"(?i)time|date|zeit|datum|fecha")
_FAILURE = re.compile(r"(?i)^#|\b(err|fail|bad|fault|invalid|over|timeout|off|no data|broken|inf)")
_METADATA_ROWS = 5  # of numbers, that may stand above the names


def find_header(rows: list[Row], shape: Shape) -> int | None:
    """Of the rows above the first row of data, the one that is most like a row of names."""
    named = [at for at in shape.filled if at != shape.time]

    def could_be(index: int) -> bool:
        fields = rows[index].fields
        kinds = shape.kinds(fields)
        is_row = len(fields) == shape.width and "value" in kinds and "text" not in kinds
        return not shape.has_time(fields) and (not is_row or _is_numbered(rows, index))

    def cells(index: int) -> list[str]:
        fields = rows[index].fields
        return [fields[at].strip() for at in named if at < len(fields) and fields[at].strip()]

    def merit(index: int) -> tuple[int, ...]:
        row, names = rows[index], cells(index)
        is_under_names = (
            index > 0 and rows[index - 1].end == row.start and 2 * len(cells(index - 1)) > len(named)
        )
        stands_apart = index + 1 < len(rows) and rows[index + 1].start > row.end
        is_remark = stands_apart or row.fields[0].startswith("#") or row.fields[0].rstrip().endswith(":")
        time = row.fields[shape.time] if shape.time is not None and shape.time < len(row.fields) else ""
        return (
            2 * len(names) > len(named),
            not (is_under_names and describes(row.fields)),
            len(names),
            sum(kind(name) == "text" for name in names),
            not is_remark,
            not any(map(str.strip, row.fields[shape.width :])),
            bool(_TIME_WORD.search(time)),
            len({name for name in names if not re.search(r"\d{3}", name)}),  # not serial numbers
            len(row.fields) == shape.width,
            not any(_has_numbers(below.fields, shape) for below in rows[index + 1 : start]),
        )

    if not shape.values:  # all text: only a title's emptiness tells it from the header
        full = (at for at, row in enumerate(rows) if 2 * sum(map(bool, row.fields)) > shape.width)
        return next(full, 0)
    data = (
        at for at, row in enumerate(rows) if shape.is_surely_data(row.fields) and not _is_numbered(rows, at)
    )
    start = next(data, len(rows))
    best = max(filter(could_be, range(start)), key=merit, default=None)
    if shape.time is None and best is not None and not merit(best)[0]:  # a title, and then its numbers
        later = range(start, min(start + _METADATA_ROWS, len(rows)))
        return next((at for at in later if len(_own_words(rows, at, shape)) == len(shape.values) > 1), best)
    return best


def _is_numbered(rows: list[Row], index: int) -> bool:
    """The header 0,1,2 that a data frame gets when its columns have no names."""
    cells = [cell.strip() for cell in rows[index].fields if cell.strip()]
    return index == 0 and len(cells) > 1 and cells == list(map(str, range(len(cells))))


def end_of_header(rows: list[Row], at: int, shape: Shape) -> int:
    """The index after the last of the lines of units, processing and the like that follow the names."""
    end = at + 1
    for index, row in enumerate(rows[at + 1 :], at + 1):
        fields = row.fields
        if not shape.values:
            is_rule = not "".join(fields).strip("-= ") and "--" in fields[0]
            return index + 1 if is_rule or (len(rows) == index + 1 and describes(fields)) else end
        if any(map(unit_in, fields)) and "text" in shape.kinds(fields):
            fields = ["-" if cell.strip() == "1" else cell for cell in fields]  # the unit of a ratio
        if shape.is_annotation(fields):
            end = index + 1
        elif shape.could_be_data(fields):
            break
        elif not _has_numbers(fields, shape) and (describes(fields) or _own_words(rows, index, shape)):
            end = index + 1
    return end


def _has_numbers(fields: list[str], shape: Shape) -> bool:
    """Plain ones, that is: 10s may be the width of a column."""
    cells = (fields[at] for at in shape.values if at < len(fields))
    return any(kind(cell) == "value" and not cell[-1].isalpha() for cell in cells)


def _own_words(rows: list[Row], index: int, shape: Shape) -> set[str]:
    """The words that a row has where others have values, if it is no row of failed readings."""
    fields = rows[index].fields
    words = {cell for cell in fields if kind(cell) == "text"}
    recur = any(
        words.intersection(row.fields) for row in rows[index + 1 :] if shape.could_be_data(row.fields)
    )
    if len(fields) < shape.width or recur:
        return set()
    words &= {fields[at] for at in shape.values}
    return set() if all(map(_FAILURE.search, words)) else words
