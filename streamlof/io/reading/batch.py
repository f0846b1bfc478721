"""What every reader takes and gives."""

import dataclasses
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec
import pyarrow as pa

MAX_COLUMNS = 10_000

Record = dict[str, Any]


@dataclasses.dataclass
class InputBatch:
    """Consecutive input rows, bad ones included."""

    origin: "Reader"  # of the file that they are from
    rows: pa.Table | list[Record]  # nested fields are flattened to dotted names
    lines: Sequence[int]  # where each row starts
    original: pa.Array | pa.Table  # the rows' own text, or else their own columns
    errors: dict[int, str] = dataclasses.field(default_factory=dict)  # by position in the batch
    progress: float | None = None  # the share of the input read so far
    files: Sequence[str] | None = None  # each row's, if there are several
    carried: pa.Array | None = None  # for each pivoted row, the names of the values that are no new reading

    def __len__(self) -> int:
        return len(self.lines)

    @classmethod
    def joined(cls, parts: list["InputBatch"]) -> "InputBatch":
        """Consecutive parts of one delimited text."""
        lines: list[int] = []
        errors: dict[int, str] = {}
        for part in parts:
            errors |= {len(lines) + index: error for index, error in part.errors.items()}
            lines += part.lines
        rows, original = pa.concat_tables(p.rows for p in parts), pa.concat_arrays(p.original for p in parts)
        return cls(parts[0].origin, rows, lines, original, errors)

    def part(self, start: int, end: int) -> "InputBatch":
        by_row = {name: getattr(self, name) for name in ("rows", "lines", "original", "files", "carried")}
        cut = {name: values[start:end] for name, values in by_row.items() if values is not None}
        errors = {index - start: error for index, error in self.errors.items() if start <= index < end}
        return dataclasses.replace(self, errors=errors, **cut)

    def where(self, index: int) -> str:
        return f"{self.files[index] + ', ' if self.files else ''}{self.origin.unit} {self.lines[index]}"

    def text(self, name: str) -> pa.Array:
        """One field of every row, as text."""
        if isinstance(self.rows, list):
            return pa.array([as_text(row.get(name)) for row in self.rows], pa.string())
        if self.rows.schema.get_field_index(name) < 0:
            return pa.nulls(len(self), pa.string())
        return column_text(self.rows[name].combine_chunks())


class Reader:
    """Reads the start of the input when it is made, and the rest as `batches` is consumed."""

    format: str  # in which its rows are written, unless another is asked for
    unit = "line"  # what `InputBatch.lines` counts
    delimiter = ""
    encoding = "utf-8"
    is_text = False  # its rows are tables of text, as it was typed
    is_whole = True  # False for a pipe that had not ended when its start was read
    may_grow = False  # later rows may have fields that are not in `names`
    is_sparse = False  # it has a field only if some row has a value in it
    names: list[str]
    schema: pa.Schema  # of `InputBatch.original`, if the file has types of its own
    again: Callable[[], Iterator[InputBatch]] | None = None  # a second pass, which a pipe does not have

    def __init__(self, name: str) -> None:
        self.name = name
        self.notes: list[str] = []  # what the user should be told, growing as it reads
        self.left_out: dict[str, str] = {}  # columns that cannot be features, with the reason
        self.units: dict[str, str] = {}  # those that the header states
        self.date_order: str | None = None  # "dmy" or "mdy", if the header states it

    @property
    def has_records(self) -> bool:
        """Whether its rows are JSON objects, and not tables."""
        return self.may_grow and not self.is_text

    @property
    def header(self) -> list[str]:
        """The names as they were written."""
        return self.names

    def batches(self) -> Iterator[InputBatch]:
        raise NotImplementedError

    def look_ahead(self) -> Iterator[InputBatch]:
        """The whole input from its start; nothing for a pipe."""
        return self.again() if self.again else iter(())


def clean_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip()


def as_text(value: Any) -> str | None:
    """Text as it is, and any other value as JSON."""
    if value is None or isinstance(value, str):
        return value
    return repr(value) if isinstance(value, float) else msgspec.json.encode(value, enc_hook=str).decode()


def column_text(column: pa.Array) -> pa.Array:
    try:
        return column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return pa.array(map(as_text, column.to_pylist()), pa.string())


def text_table(rows: Sequence[Sequence[str | None]], names: list[str]) -> pa.Table:
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return pa.table([pa.array(column, pa.string()) for column in columns], names)
