"""Which delimiter a text has.

General sniffers split `1,5;2,5` at its commas when few rows have arrived. This one goes by where the
numbers and dates come out whole.
"""

from streamlof.io.reading.cells import describes, kind, usual_width
from streamlof.io.reading.splitting import Dialect, Row, split_rows


def choose_dialect(lines: list[str], first: int, delimiter: str | None) -> tuple[Dialect, list[Row]]:
    """The dialect of `lines[first:]`, and those of its rows that are not blank."""

    def split(delimiter: str) -> tuple[Dialect, list[Row]]:
        padded = delimiter == " " or any(f'{delimiter} "' in line for line in lines[first : first + 20])
        dialect = Dialect(delimiter, padded)
        rows = split_rows(lines[first:], dialect, final=True)
        return dialect, [r._replace(start=r.start + first, end=r.end + first) for r in rows if not r.blank]

    if delimiter:
        return split(delimiter)
    return max((split(mark) for mark in "\t;|, " if mark == "," or any(mark in x for x in lines)), key=_fit)


def _fit(candidate: tuple[Dialect, list[Row]]) -> float:
    dialect, rows = candidate
    rows = [row for row in rows if not row.fields[0].startswith("#")] or rows
    width = usual_width(rows)
    if width < 2:
        return 0.5 if dialect.delimiter == "," else 0
    even = [row for row in rows if len(row.fields) == width]
    cells = [cell for row in even[-10:] for cell in row.fields[:100]]
    values = sum(kind(cell) == "value" for cell in cells) / len(cells)
    if dialect.delimiter == " ":  # the last resort: spaces are common inside values
        return 0.75 if values > 0.5 or (values == 0.5 and not describes(even[-1].fields[1:])) else 0
    return len(even) / len(rows) + values
