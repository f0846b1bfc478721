"""What every reader takes and gives."""

import dataclasses
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import msgspec
import pyarrow as pa

from streamlof.cli.job import ReadOptions
from streamlof.io.reading.source import Source

MAX_COLUMNS = 10_000

Record = dict[str, Any]


@dataclasses.dataclass
class Batch:
    """Consecutive input rows, bad ones included."""

    rows: pa.Table | list[Record]  # nested fields are flattened to dotted names
    lines: Sequence[int]  # where each row starts
    original: pa.Array | pa.Table  # the rows' own text, or Parquet's own columns
    errors: dict[int, str] = dataclasses.field(default_factory=dict)  # by position in the batch
    progress: float | None = None  # the share of the input read so far

    def __len__(self) -> int:
        return len(self.lines)

    def text(self, name: str) -> pa.Array:
        """One field of every row, as text."""
        if isinstance(self.rows, list):
            return pa.array([as_text(row.get(name)) for row in self.rows], pa.string())
        return column_text(self.rows[name].combine_chunks())


class Reader:
    """Reads the start of the input when it is made, and the rest as `batches` is consumed."""

    format: str
    unit = "line"  # what `Batch.lines` counts
    delimiter = ""
    names: list[str]  # for JSON Lines, the fields seen at the start
    reopen: "Callable[[], AbstractContextManager[Reader]] | None" = None  # for a second pass over a file

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.source = source
        self.notes: list[str] = []
        self.left_out: dict[str, str] = {}  # columns that cannot be features, with the reason

    def batches(self) -> Iterator[Batch]:
        raise NotImplementedError

    def look_ahead(self) -> Iterator[Batch]:
        """The whole input from its start, on a second pass. A pipe has none."""
        if self.reopen:
            with self.reopen() as again:
                yield from again.batches()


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
