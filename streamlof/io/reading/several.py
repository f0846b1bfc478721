"""Several files as one stream. Their columns are matched by name, in any letter case."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import pyarrow as pa

from streamlof.io.errors import InputError, Message, NoRows
from streamlof.io.reading.batch import MAX_COLUMNS, InputBatch, Reader

Open = Callable[[Path], AbstractContextManager[Reader]]


class SeveralFiles(Reader):
    """Every header is read first, so that a file that does not fit stops the run before it starts."""

    def __init__(self, paths: Sequence[Path], open_file: Open) -> None:
        super().__init__(f"{paths[0]} to {paths[-1].name}")
        self._open = open_file
        self._paths: list[Path] = []
        self._header: list[str] = []
        self._spellings: dict[str, dict[str, str]] = {}  # by file, what `_respelt` gave
        self.names = []
        kinds = set()
        for path in paths:
            try:
                with open_file(path) as reader:
                    self._meet(reader)
                    kinds.add(
                        "records" if reader.has_records else "text" if reader.is_text else reader.schema
                    )
                self._paths.append(path)
            except NoRows as nothing:
                self.notes.append(nothing.message)
        if not kinds:
            raise NoRows(f"{self.name} have no rows.")
        self.may_grow = self.is_sparse = kinds == {"records"}
        self.is_text = len(kinds) > 1 or kinds == {"text"}
        if self.is_text and "records" in kinds:
            self.names = list(dict.fromkeys(self.names + self._late_fields()))
        elif not (self.is_text or self.may_grow):
            self.schema = kinds.pop()
        self.again = lambda: self._batches([])

    @property
    def header(self) -> list[str]:
        return self._header + self.names[len(self._header) :]

    def _meet(self, reader: Reader) -> None:
        if not reader.again:
            raise InputError(f"{reader.name} is a pipe, which cannot be one of several files.")
        if not self._paths:
            self.format, self.unit, self.delimiter = reader.format, reader.unit, reader.delimiter
            self.encoding, self.date_order = reader.encoding, reader.date_order
            self._header = reader.header
        respelt = self._spellings[reader.name] = {} if reader.has_records else self._respelt(reader)
        known_as = {own: name for name, own in respelt.items()}
        names = [known_as.get(own, own) for own in reader.names]
        if self._paths and not reader.has_records:
            self._compare(reader, names)
        self.names = list(dict.fromkeys(self.names + names))
        self.left_out |= {known_as.get(own, own): why for own, why in reader.left_out.items()}

    def _respelt(self, reader: Reader) -> dict[str, str]:
        """The stream's names that a table has only in another letter case, each with its spelling there."""
        known, own = set(self.names), set(reader.names)
        others = {name.casefold(): name for name in reader.names if name not in known}
        lacking = (name for name in self.names if name not in own)
        return {name: others.pop(name.casefold()) for name in lacking if name.casefold() in others}

    def _compare(self, reader: Reader, names: list[str]) -> None:
        known, first = set(self.names), self.names[: len(self._header)]
        lacks = ", ".join(repr(name) for name in first if name not in names)
        adds = ", ".join(repr(name) for name in names if name not in known)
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
                respelt = self._spellings[origin.name]
                origin.units |= {
                    name: origin.units[own] for name, own in respelt.items() if own in origin.units
                }
                columns = [batch.text(respelt.get(name, name)) for name in self.names]
                batch.rows = batch.original = pa.table(columns, self.names)
            yield batch
