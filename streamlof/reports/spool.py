"""The scored rows in a temporary file, so that they can be gone through again in flat memory.

A *stream* is the rows of one key in one key column. Key column 0 is the whole input, with the key "".
A row's *turn* is its position in its stream, and its *gap* the seconds since the stream's row before.
"""

import functools
import math
import tempfile
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamlof.fields.schema import GAP
from streamlof.reports.columns import numbers, texts

ORDINARY, ALERT, UNJUDGED, BAD = range(4)  # a row's "state"
NUMBER, TEXT = "#", "$"  # what the names of the user's columns start with
CHUNK_ROWS, CHUNK_BYTES = 32_768, 8_000_000
MOST_KEYS = 100_000
_SMALL_BATCHES = 256  # each costs more memory than its rows do

Stream = tuple[int, str]
WHOLE: Stream = (0, "")


class Chunk:
    """Some rows, in input order."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self._arrays: dict[str, np.ndarray] = {}
        self._names = set(table.column_names)
        self.key_columns = range(sum(name.startswith("turn") for name in self._names))

    def __len__(self) -> int:
        return int(self.table.num_rows)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._arrays:
            self._arrays[name] = self.table[name].to_numpy()
        return self._arrays[name]

    def _field(self, name: str) -> list[pa.Array]:
        """A field is in two columns if it came as text in one batch and as numbers in another."""
        stored = [kind + name for kind in (NUMBER, TEXT) if kind + name in self._names]
        if not stored and name == GAP:
            stored = [f"gap{min(self.key_columns[-1], 1)}"]
        return [self.table[column].combine_chunks() for column in stored]

    def numbers(self, name: str) -> np.ndarray:
        if NUMBER + name not in self._arrays:
            values = pc.coalesce(*map(numbers, self._field(name)), pa.nulls(len(self), pa.float64()))
            self._arrays[NUMBER + name] = values.to_numpy(zero_copy_only=False)
        return self._arrays[NUMBER + name]

    def texts(self, name: str) -> pa.Array:
        parts = (part if pa.types.is_string(part.type) else texts(part) for part in self._field(name))
        return pc.coalesce(*parts, pa.nulls(len(self), pa.string()))

    @functools.cached_property
    def streams(self) -> dict[Stream, np.ndarray]:
        """The positions of each stream's rows."""
        streams = {WHOLE: np.arange(len(self))}
        for column in self.key_columns[1:]:
            streams |= {(column, key): at for key, at in grouped(self.table[f"key{column}"]).items()}
        return streams


def grouped(keys: pa.ChunkedArray) -> dict[str, np.ndarray]:
    """The positions of each key, in order."""
    coded = keys.combine_chunks().dictionary_encode()
    codes = coded.indices.fill_null(len(coded.dictionary)).to_numpy()
    order, ends = np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)).tolist()
    return {
        key: order[a:b] for key, a, b in zip(coded.dictionary.to_pylist(), [0, *ends], ends, strict=False)
    }


def joined(tables: Sequence[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="default").combine_chunks()


class Turns:
    """Counts the rows of each key in one key column."""

    def __init__(self) -> None:
        self.seen: dict[str, tuple[int, float]] = {}  # the next turn, and the last time
        self.first_turn = 0  # above 0 once there were too many keys to remember

    def rows_of(self, key: str) -> int | None:
        return None if self.first_turn else self.seen[key][0]

    def take(
        self, groups: dict[str, np.ndarray], times: np.ndarray, row: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The turn and the gap of each row of a chunk that starts at `row`."""
        if len(self.seen) > MOST_KEYS:
            self.seen, self.first_turn = {}, row  # no stream has got this far, so no turn comes twice
        turns, gaps = np.full(len(times), -1), np.full(len(times), np.nan)
        if groups:
            order = np.concatenate(list(groups.values()))
            sizes = np.fromiter(map(len, groups.values()), int)
            starts, ends = np.cumsum(sizes) - sizes, np.cumsum(sizes) - 1
            first, last_time = zip(
                *(self.seen.get(key, (self.first_turn, math.nan)) for key in groups), strict=True
            )
            turns[order] = np.arange(len(order)) + np.repeat(first - starts, sizes)
            before = np.roll(times[order], 1)
            before[starts] = last_time
            gaps[order] = np.round(times[order] - before, 6)
            latest = zip((first + sizes).tolist(), times[order[ends]].tolist(), strict=True)
            self.seen.update(zip(groups, latest, strict=True))
        return turns, gaps


class Spool:
    def __init__(self) -> None:
        self.rows = self.bytes = 0
        self.turns = [Turns()]
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._extents: list[tuple[int, int]] = []
        self._waiting: list[pa.Table] = []
        self._written = self._waiting_bytes = 0

    def add(self, table: pa.Table) -> None:
        self.rows += len(table)
        self._waiting.append(table)
        self._waiting_bytes += table.get_total_buffer_size()
        full = self.rows - self._written >= CHUNK_ROWS or self._waiting_bytes >= CHUNK_BYTES
        if full or len(self._waiting) == _SMALL_BATCHES:
            self.flush()

    def flush(self) -> None:
        if not self._waiting:
            return
        table, self._waiting, self._waiting_bytes = joined(self._waiting), [], 0
        for start in range(0, len(table), CHUNK_ROWS):
            self._write(table.slice(start, CHUNK_ROWS))

    def _write(self, table: pa.Table) -> None:
        times = table["time"].to_numpy()
        while f"key{len(self.turns)}" in table.column_names:
            self.turns.append(Turns())
        table = table.append_column("row", [np.arange(self._written, self._written + len(table))])
        for column, counter in enumerate(self.turns):
            groups = grouped(table[f"key{column}"]) if column else {"": np.arange(len(table))}
            turns, gaps = counter.take(groups, times, self._written)
            table = table.append_column(f"turn{column}", [turns]).append_column(f"gap{column}", [gaps])
        self._written += len(table)
        self.bytes += table.nbytes
        sink = pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
            writer.write_table(table)
        self._extents.append((self._file.seek(0, 2), self._file.write(sink.getvalue())))

    def _read(self, extent: tuple[int, int]) -> Chunk:
        self._file.seek(extent[0])
        return Chunk(pa.ipc.open_stream(self._file.read(extent[1])).read_all())

    def __iter__(self) -> Iterator[Chunk]:
        self.flush()
        return map(self._read, self._extents)

    def __reversed__(self) -> Iterator[Chunk]:
        self.flush()
        return map(self._read, reversed(self._extents))

    def close(self) -> None:
        self._file.close()
