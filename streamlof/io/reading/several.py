"""Several files as one stream. Their columns are matched by name."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import pyarrow as pa

from streamlof.io.errors import InputError, Message
from streamlof.io.reading.batch import MAX_COLUMNS, InputBatch, Reader

Open = Callable[[Path], AbstractContextManager[Reader]]


class SeveralFiles(Reader):
    """Every header is read first, so that a file that does not fit stops the run before it starts."""

    def __init__(self, paths: Sequence[Path], open_file: Open) -> None:
        super().__init__(f"{paths[0]} to {paths[-1].name}")
        self._paths, self._open = paths, open_file
        names: dict[str, None] = {}
        kinds, self._header = set(), []
        for number, path in enumerate(paths):
            with open_file(path) as reader:
                if not reader.again:
                    raise InputError(f"{reader.name} is a pipe, which cannot be one of several files.")
                if number == 0:
                    self.format, self.unit, self.delimiter = reader.format, reader.unit, reader.delimiter
                    self.encoding, self.date_order, self.units = (
                        reader.encoding,
                        reader.date_order,
                        reader.units,
                    )
                    self._header, first = reader.header, reader.names
                elif reader.names != first and not reader.may_grow:
                    self._compare(reader, list(names), first)
                names |= dict.fromkeys(reader.names)
                self.left_out |= reader.left_out
                kinds.add("records" if reader.may_grow else "text" if reader.is_text else reader.schema)
        self.may_grow = self.is_sparse = kinds == {"records"}
        self.is_text = len(kinds) > 1 or kinds == {"text"}
        if self.is_text and "records" in kinds:
            names |= dict.fromkeys(self._late_fields())
        elif not (self.is_text or self.may_grow):
            self.schema = kinds.pop()
        self.names = list(names)
        self.again = lambda: self._batches([])

    @property
    def header(self) -> list[str]:
        return self._header + self.names[len(self._header) :]

    def _compare(self, reader: Reader, known: list[str], first: list[str]) -> None:
        lacks = ", ".join(repr(name) for name in first if name not in reader.names)
        adds = ", ".join(repr(name) for name in reader.names if name not in known)
        if lacks and adds:
            raise InputError(
                f"{reader.name} has {adds} where {self._paths[0]} has {lacks}. "
                "Give them the same names, or score them apart."
            )
        if lacks or adds:
            self.notes.append(f"{reader.name} {f'lacks {lacks}' if lacks else f'adds {adds}'}.")

    def _late_fields(self) -> list[str]:
        names: set[str] = set()
        for batch in self._as_read([]):
            names.update(*batch.rows if isinstance(batch.rows, list) else ())
            if len(names) > MAX_COLUMNS:
                raise InputError(f"The input has over {MAX_COLUMNS:,} columns.")
        return sorted(names)

    def batches(self) -> Iterator[InputBatch]:
        return self._batches(self.notes)

    def _as_read(self, notes: list[str]) -> Iterator[InputBatch]:
        said: set[str] = set()
        for number, path in enumerate(self._paths):
            with self._open(path) as reader:
                for batch in reader.batches():
                    batch.files = [reader.name] * len(batch)
                    batch.progress = (number + (batch.progress or 0)) / len(self._paths)
                    yield batch
                notes += [Message(f"{reader.name}: ", note) for note in reader.notes if note not in said]
                said.update(reader.notes)

    def _batches(self, notes: list[str]) -> Iterator[InputBatch]:
        for batch in self._as_read(notes):
            origin = batch.origin
            is_alike = origin.is_text and (origin.names, origin.delimiter) == (self.names, self.delimiter)
            if self.is_text and not is_alike:
                batch.rows = batch.original = pa.table(list(map(batch.text, self.names)), self.names)
            yield batch
