"""What the cells of a row say about it: that it is data, or a line of units, or a remark."""

import dataclasses
import functools
import re
from collections import Counter
from collections.abc import Sequence

import streamlof
from streamlof.io.reading.splitting import Row
from streamlof.io.spelling.dates import looks_like_time, order_stated
from streamlof.io.spelling.units import is_unit

_NUMBER = re.compile(r"[-+−($€£¥ ]*[.,]?\d[\d.,' \xa0\u202f]*(?:[eE][-+]?\d+)?[-)%€£$ ]*(?P<unit>.*)")
_DESCRIPTION = re.compile(
    r"(?i)[\[(].*[\])]|.{0,6}[°%/$€£µμ²³].{0,6}|[-=_\u2013\u2014]+|hh:mm.*|y{2,4}\W?mm.*|units?|types?|volts?|amps?"
    r"|avg|average|mean|smp|sample|tot|total|min|max|std|sum|counter|analog|instant|ts|rn"
    r"|string|text|long|double|u?int\d*|integer|float\d*|real|number|bool|boolean|datetime:.*"
)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|#+|[A-Z/0]+[!?])")


@functools.lru_cache(4096)
def kind(cell: str) -> str:
    """ "value" for a number, a quantity or a time; else "text" or "missing"."""
    cell = cell.strip()
    number = _NUMBER.fullmatch(cell[:64])
    if (number and (not number["unit"] or is_unit(number["unit"]))) or looks_like_time(cell):
        return "value"
    return "text" if streamlof.infer_role("", cell) else "missing"


def is_quantity(cell: str) -> bool:
    """A number, and then its unit."""
    number = _NUMBER.fullmatch(cell[:64])
    return bool(number and is_unit(number["unit"]))


def unit_in(cell: str) -> str:
    """The unit that a cell of a header states, if it is a known one."""
    unit = cell.strip().strip("[]()").strip()
    return unit if is_unit(unit) else ""


def describes(fields: Sequence[str]) -> bool:
    """Whether a row gives the columns' units, types or processing, or rules them off."""
    cells = [cell.strip() for cell in fields if cell.strip() and kind(cell) != "value"]
    known = sum(bool(is_unit(cell) or _DESCRIPTION.fullmatch(cell) or order_stated(cell)) for cell in cells)
    return bool(known) and 2 * known >= sum(map(bool, map(str.strip, fields)))


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of fields in the later rows, where no title is. A tie goes to the wider."""
    rows = [row for row in rows if not row.fields[0].startswith("#")] or rows
    counts = Counter(len(row.fields) for row in rows[len(rows) // 2 :])
    everywhere = Counter(len(row.fields) for row in rows)
    return max(counts, key=lambda width: (counts[width], everywhere[width], width), default=0)


@dataclasses.dataclass(frozen=True)
class Shape:
    """What the rows of data look like, going by the later rows of a sample."""

    width: int
    filled: list[int]  # the columns that hold anything
    values: list[int]  # those that hold numbers or times
    time: int | None  # the first that holds times
    opens_with_text: bool

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Shape":
        width = usual_width(rows)
        later = [row.fields for row in rows[len(rows) // 2 :] if len(row.fields) == width][-20:]
        valued = [fields for fields in later if "value" in map(kind, fields)]
        columns = list(zip(*valued or later, strict=True))
        kinds = [Counter(map(kind, column)) for column in columns]
        values = [at for at, seen in enumerate(kinds) if seen["value"] and seen["value"] >= seen["text"]]
        times = (
            at for at in values if 2 * sum(looks_like_time(c.strip()) for c in columns[at]) > len(valued)
        )
        filled = [at for at, column in enumerate(columns) if any(map(str.strip, column))]
        return cls(width, filled, values, next(times, None), 0 in filled and 0 not in values)

    def kinds(self, fields: Sequence[str]) -> list[str]:
        """Of the cells where rows of data have values."""
        return [kind(fields[at]) for at in self.values if at < len(fields)]

    def has_time(self, fields: Sequence[str]) -> bool:
        return (
            self.time is not None and self.time < len(fields) and looks_like_time(fields[self.time].strip())
        )

    def could_be_data(self, fields: Sequence[str]) -> bool:
        return self.has_time(fields) if self.time is not None else "value" in self.kinds(fields)

    def is_surely_data(self, fields: Sequence[str]) -> bool:
        kinds = self.kinds(fields)
        if len(fields) < self.width or self.is_annotation(fields):
            return False
        if self.time is None:
            return len(fields) == self.width and "value" in kinds and "text" not in kinds
        return self.has_time(fields) and kinds.count("value") >= min(2, len(kinds))

    def is_annotation(self, fields: Sequence[str]) -> bool:
        """A line that starts with #, unless that starts a value, as in #N/A or the order #1001."""
        first = fields[0].lstrip()
        if not first.startswith("#") or _SPREADSHEET_ERROR.fullmatch(first):
            return False
        is_row = len(fields) == self.width and (not self.values or self.could_be_data(fields))
        return not (self.opens_with_text and is_row)
