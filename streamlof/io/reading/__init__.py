"""Files and pipes in, batches of rows out."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Event
from typing import Any

from streamlof.io.errors import InputError, Option
from streamlof.io.options import ReadOptions
from streamlof.io.reading.batch import InputBatch, Reader
from streamlof.io.reading.delimited import DelimitedReader
from streamlof.io.reading.documents import is_document
from streamlof.io.reading.jsonl import JsonDocumentReader, JsonLinesReader
from streamlof.io.reading.parquet import ParquetReader
from streamlof.io.reading.several import SeveralFiles
from streamlof.io.reading.source import Source
from streamlof.io.reading.workbook import WorkbookReader

_EXTENSIONS = {name: name for name in ("csv", "tsv", "jsonl", "json", "parquet", "xlsx")}
_EXTENSIONS |= {"ndjson": "jsonl", "pq": "parquet", "tab": "tsv", "xls": "xlsx", "xlsm": "xlsx"}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_COMPRESSED = {b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zXZ": "xz", b"BZh9": "bzip2"}
_READERS: dict[str | None, Any] = {
    "jsonl": JsonLinesReader,
    "json": JsonDocumentReader,
    "parquet": ParquetReader,
    "xlsx": WorkbookReader,
}


def format_of(path: Path) -> str | None:
    """The format that a file's name announces, if any."""
    return _EXTENSIONS.get(Path(path.name.lower().removesuffix(".gz")).suffix[1:])


@contextmanager
def open_reader(paths: Sequence[Path], options: ReadOptions, stop: Event) -> Iterator[Reader]:
    """Read `paths` in order, or standard input for "-". Waiting ends with `Stopped` once `stop` is set."""
    if len(paths) > 1:
        yield SeveralFiles(paths, functools.partial(_open_file, options=options, stop=stop))
        return
    with _open_file(paths[0], options, stop) as reader:
        for name, owner in (("sheet", WorkbookReader), ("records", JsonDocumentReader)):
            if getattr(options, name) is not None and not isinstance(reader, owner):
                raise InputError(Option(name), f" does not apply to {reader.name}, which is {reader.format}.")
        yield reader


@contextmanager
def _open_file(path: Path, options: ReadOptions, stop: Event) -> Iterator[Reader]:
    def again() -> Iterator[InputBatch]:
        with _open_file(path, options, stop) as reader:
            yield from reader.batches()

    with closing(Source(path, options.encoding, stop)) as source:
        form = options.format or _recognise(source, format_of(path), options)
        reader: Reader = _READERS.get(form, DelimitedReader)(source, options)
        reader.is_whole = source.can_reopen or source.ended
        if source.can_reopen and not reader.again:
            reader.again = again
        yield reader


def _recognise(source: Source, by_name: str | None, options: ReadOptions) -> str | None:
    for magic, program in _COMPRESSED.items():
        if source.head.startswith(magic):
            raise InputError(f"{source.name} is compressed with {program}. Unpack it, or use gzip.")
    if source.head.startswith(_WORKBOOKS):
        return "xlsx"
    if source.head.startswith(b"PAR1"):
        return "parquet"
    start = source.head.decode(source.encoding, "ignore")
    if start.lstrip("[ \t\r\n").startswith("{") or by_name in ("json", "jsonl"):
        is_one = options.records is not None or is_document(start, source.ended, by_name == "jsonl")
        return "json" if is_one else "jsonl"
    return by_name if by_name == "parquet" else None  # programs also give text the name .xls
