"""The rows below a header: data, and between its blocks annotations and the header again."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from streamlof.io.errors import InputError
from streamlof.io.reading.batch import Reader
from streamlof.io.reading.cells import describes, kind, unit_in
from streamlof.io.reading.layout import Layout


def _cells(fields: Sequence[str]) -> tuple[str, ...]:
    # Files joined end to end keep their byte-order marks, which also hide a first cell's quotes.
    cells = [cell.strip().removeprefix("\ufeff").strip('"') for cell in fields]
    while cells and not cells[-1]:
        cells.pop()
    return tuple(cells)


def _caption(cells: Sequence[str]) -> str:
    """What the titles of two blocks share: `Day 1` and `Day 2`."""
    return re.sub(r"[\d\W]+", "", cells[0]) if cells else ""


class TableReader(Reader):
    """A reader of rows of cells, which keeps to the first header however later blocks differ from it."""

    is_text = True

    def _adopt(self, layout: Layout) -> None:
        self._layout, self._shape = layout, layout.shape
        self.names, self.units, self.date_order = layout.names, layout.units, layout.date_order
        self.notes += layout.notes
        if layout.row_names or self.names[0] == "#":
            self.left_out[self.names[0]] = "row numbers"
        self._written = _cells(layout.written)
        self._above = {_cells(row.fields) for row in layout.above}
        self._captions = set(map(_caption, self._above - {self._written})) - {""}
        self._header_cells = pa.array(
            {cell for row in layout.above for cell in row.fields if kind(cell) == "text"}
        )
        self._order: list[int | None] | None = None  # where this block has each column, if it has moved them
        self._other_units: dict[int, str] = {}  # by column, where this block's differ
        self._in_header = False
        self._skipped = self._first_skipped = 0

    @property
    def header(self) -> list[str]:
        return self._layout.header

    def _is_plain(self, table: pa.Table) -> bool:
        """Whether these rows are sure to be data, in the columns of the first header."""
        if self._order or self._other_units or self._in_header:
            return False
        if pc.any(pc.match_substring_regex(table.column(0), r"^\s*[#\x{feff}]")).as_py():
            return False
        values = [at for at in self._shape.values if at < table.num_columns] or [0]
        probes = {0, values[0], values[-1]} if len(self._header_cells) else ()
        return not any(pc.any(pc.is_in(table.column(at), self._header_cells)).as_py() for at in probes)

    def _data_among(self, rows: list[tuple[int, list[str]]]) -> list[list[str] | None]:
        """For each (line, fields), its fields as the first header has them, or None if it is not data."""
        found: list[list[str] | None] = []
        for line, fields in rows:
            found.append(self._as_data(fields, line))
            at = len(found) - 2
            while self._in_header and at >= 0 and self._is_title(found[at]):
                found[at], at, self._skipped = None, at - 1, self._skipped + 1
        return found

    def _is_title(self, fields: list[str] | None) -> bool:
        """A few words above a header that comes again."""
        is_short = fields is not None and 2 * sum(map(bool, fields)) <= self._shape.width
        return is_short and bool(self._shape.values) and "value" not in self._shape.kinds(fields or ())

    def _as_data(self, fields: list[str], line: int) -> list[str] | None:
        moved = fields
        if self._order:
            moved = [fields[at] if at is not None and at < len(fields) else "" for at in self._order]
        is_data = self._shape.could_be_data(moved) and not self._shape.is_annotation(fields)
        if not is_data and self._is_interruption(fields, moved, line):
            self._skipped, self._first_skipped = self._skipped + 1, self._first_skipped or line
            return None
        self._in_header = False
        if self._other_units:
            units = self._other_units
            return [
                f"{c} {units[at]}" if at in units and kind(c) == "value" else c for at, c in enumerate(moved)
            ]
        return moved

    def _is_interruption(self, fields: list[str], moved: list[str], line: int) -> bool:
        cells, has_values = _cells(fields), "value" in self._shape.kinds(moved)
        known = len(set(cells).intersection(self._written) - {""})
        if cells == self._written or (
            known > 1 and 2 * known >= len(set(cells)) and cells not in self._above
        ):
            self._follow_header(cells, line)
        elif self._in_header and not has_values and describes(fields):
            stated = zip(self.names, map(unit_in, moved), strict=False)
            changed = {at: u for at, (name, u) in enumerate(stated) if u and self.units.get(name, u) != u}
            self._other_units |= changed
        elif not (cells in self._above or self._shape.is_annotation(fields)):
            could_be_row = self._shape.opens_with_text and len(fields) == self._shape.width
            return not could_be_row and _caption(cells) in self._captions
        return True

    def _follow_header(self, cells: tuple[str, ...], line: int) -> None:
        if new := [name for name in cells if name and name not in self._written]:
            raise InputError(
                f"{self.name} has another header on {self.unit} {line}, with the new column {new[0]!r}. "
                "Split the file there, and give the parts in order."
            )
        places = [cells.index(name) if name in cells else None for name in self._written]
        self._order = None if cells == self._written else places + [None] * (len(self.names) - len(places))
        self._other_units, self._in_header = {}, True

    def _misfit(self, fields: list[str]) -> str | None:
        width = len(self.names)
        if len(fields) < self._layout.shortest or any(map(str.strip, fields[width:])):
            return f"{len(fields)} field{'s' * (len(fields) != 1)} where the header has {width}"
        return None

    def _fitted(self, fields: list[str]) -> list[str]:
        """Exactly one field for each column. Extra ones stay in the last, so that nothing is lost."""
        width = len(self.names)
        if any(map(str.strip, fields[width:])):
            return [*fields[: width - 1], (self.delimiter or ",").join(fields[width - 1 :])]
        return fields[:width] + [""] * (width - len(fields))

    def _note_skipped(self) -> None:
        if self._skipped:
            count, first = self._skipped, self._first_skipped
            what = f"{count:,} {self.unit}s, the first" if count > 1 else f"One {self.unit},"
            self.notes.append(f"{what} at {self.unit} {first}, held a remark or the header again, not data.")
