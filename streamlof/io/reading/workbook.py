"""One sheet of an Excel workbook, as the text that its cells would be saved as."""

import copy
import itertools
import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import timedelta
from typing import IO, Any

from streamlof.io.errors import InputError, NoRows, Option
from streamlof.io.options import ReadOptions
from streamlof.io.reading.batch import InputBatch, text_table
from streamlof.io.reading.body import TableReader
from streamlof.io.reading.cells import kind
from streamlof.io.reading.layout import SAMPLE_ROWS, find_layout
from streamlof.io.reading.source import Source
from streamlof.io.reading.splitting import Row

# A sheet is held whole, with 32 bytes for every cell from its first to its last, filled or not.
MAX_UNPACKED = 1_000_000_000
MAX_CELLS = 30_000_000

_MOST_PACKED = 100  # cells, which each have their own address, pack about 5 to 20 times
_BATCH_CELLS = 100_000
_TABLE_ROWS = 10  # a sheet with fewer rows of numbers is a cover or a summary
_ROW_NUMBER = re.compile(rb'row r="(\d+)"')
_FAR_CELL = re.compile(rb'c r="([A-Z]{2,3})\d+"[^>/]*>')  # past column Z, and not empty


class WorkbookReader(TableReader):
    format = "csv"
    unit = "row"

    def __init__(self, source: Source, options: ReadOptions) -> None:
        import python_calamine

        super().__init__(source.name)
        file = source.whole()
        try:
            if source.head.startswith(b"PK"):
                _check_size(file, self.name)
            file.seek(0)
            with python_calamine.CalamineWorkbook.from_filelike(file) as book:
                self._sheet = self._choose_sheet(book, options.sheet)
        except (python_calamine.CalamineError, zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise InputError(f"{self.name} cannot be read as an Excel workbook: {error}") from None
        sample = list(itertools.islice(_rows(self._sheet, (options.header_line or 1) - 1), SAMPLE_ROWS))
        if not sample:
            raise InputError(f"The sheet {self._sheet.name!r} of {self.name} has no rows.")
        self._adopt(find_layout(sample, options, self.unit))
        fresh = copy.copy(self)
        fresh.notes = []
        self.again = lambda: copy.copy(fresh).batches()

    def _choose_sheet(self, book: Any, asked: str | int | None) -> Any:
        from python_calamine import SheetTypeEnum, SheetVisibleEnum

        def load(name: str) -> Any:
            return book.get_sheet_by_name(name, load_merged_cells=False)

        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        names = [sheet.name for sheet in sheets]
        if asked is not None:
            known = {str(number): name for number, name in enumerate(names, 1)}
            known |= {name.strip().lower(): name for name in names}
            if name := known.get(str(asked).strip().lower()):
                return load(name)
            raise InputError(
                Option("sheet"), f": there is no sheet {asked!r}. There are: {', '.join(names)}."
            )
        shown = [load(sheet.name) for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        sizes = [min(_rows_of_values(sheet), _TABLE_ROWS) for sheet in shown]
        tables = [
            sheet for sheet, size in zip(shown, sizes, strict=True) if size == max(sizes) and sheet.height
        ]
        if len(tables) > 1:
            found = f"{self.name} has several sheets of data: {', '.join(sheet.name for sheet in tables)}. "
            raise InputError(found, "Choose one with ", Option("sheet"), ".")
        if not tables:
            raise NoRows(f"{self.name} has no rows.")
        if len(names) > 1:
            self.notes.append(f"The data is on the sheet {tables[0].name!r}.")
        return tables[0]

    def batches(self) -> Iterator[InputBatch]:
        rows = _rows(self._sheet, self._layout.start)
        while block := list(itertools.islice(rows, max(_BATCH_CELLS // self._sheet.width, 1))):
            cells, lines = [row.fields for row in block], [row.end for row in block]
            table = text_table(cells, self.names)
            if not self._is_plain(table):
                data = self._data_among(list(zip(lines, cells, strict=True)))
                lines, table = (
                    list(itertools.compress(lines, data)),
                    text_table(list(filter(None, data)), self.names),
                )
            if lines:
                yield InputBatch(self, table, lines, table, progress=lines[-1] / (self._sheet.end[0] + 1))
        self._note_skipped()


def _rows(sheet: Any, first: int) -> Iterator[Row]:
    """The rows that are not blank, from the one at index `first`."""
    for index, cells in enumerate(sheet.iter_rows(preserve_errors=True) if sheet.height else ()):
        if index >= first:
            fields = [_SPELL.get(type(cell), str)(cell) for cell in cells]
            if any(map(str.strip, fields)):
                yield Row(index, index + 1, fields)


def _spell_number(number: float) -> str:
    return repr(number).removesuffix(".0")


_SPELL: dict[type, Any] = {
    float: _spell_number,
    bool: lambda truth: str(truth).lower(),
    timedelta: lambda duration: _spell_number(duration.total_seconds()),
}


def _rows_of_values(sheet: Any) -> int:
    return sum("value" in map(kind, row.fields) for row in itertools.islice(_rows(sheet, 0), SAMPLE_ROWS))


def _check_size(file: IO[bytes], name: str) -> None:
    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(
                f"{name} is a zip archive, and no Excel workbook. Unpack it, or save it as .xlsx."
            )
        advice = "Save the sheet as CSV, which has no limit."
        if (size := sum(part.file_size for part in archive.infolist())) > MAX_UNPACKED:
            raise InputError(
                f"{name} unpacks to {size / 1e6:,.0f} MB, over {MAX_UNPACKED / 1e6:,.0f}. {advice}"
            )
        if size > MAX_UNPACKED / 10 and size > _MOST_PACKED * file.seek(0, 2):
            raise InputError(f"{name} unpacks to {size / 1e6:,.0f} MB, over {_MOST_PACKED} times its size.")
        sheets = [part for part in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+", part)]
        if (cells := sum(_span(archive, sheet) for sheet in sheets)) > MAX_CELLS:
            raise InputError(
                f"{name} spans {cells:,} cells, over {MAX_CELLS:,}. Clear any stray cell. {advice}"
            )


def _span(archive: zipfile.ZipFile, sheet: str) -> int:
    """The cells up to a sheet's last row and column; 0 if it ends by column Z, where any height fits."""
    rows, letters, tail = 0, {b""}, b""
    with archive.open(sheet) as xml:
        while block := xml.read(1 << 20):
            text, tail = tail + block, block[-100:]
            if (last := text.rfind(b"c>")) >= 0 and (
                row := _ROW_NUMBER.match(text, max(text.rfind(b'row r="', 0, last), 0))
            ):
                rows = max(rows, int(row[1]))
            letters.update(_FAR_CELL.findall(text))
    widest = max(letters, key=lambda column: (len(column), column))
    return rows * sum((letter - 64) * 26**place for place, letter in enumerate(widest[::-1]))
