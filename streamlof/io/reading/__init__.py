"""Files and pipes in, batches of rows out."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Event

from streamlof.cli.job import ReadOptions
from streamlof.io.errors import UserError
from streamlof.io.reading.batch import Reader
from streamlof.io.reading.delimited import DelimitedReader
from streamlof.io.reading.jsonl import JsonReader
from streamlof.io.reading.parquet import ParquetReader
from streamlof.io.reading.source import Source

_EXTENSIONS = {"ndjson": "jsonl", "json": "jsonl", "pq": "parquet", "tab": "tsv"}
_FOREIGN = {
    b"PK\x03\x04": "an Excel workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh9": "compressed with bzip2",
}


def format_of(path: Path) -> str | None:
    """The format that a file's name announces, if any."""
    extension = Path(path.name.lower().removesuffix(".gz")).suffix[1:]
    return extension if extension in ("csv", "tsv", "jsonl", "parquet") else _EXTENSIONS.get(extension)


@contextmanager
def open_reader(path: Path, options: ReadOptions, stop: Event) -> Iterator[Reader]:
    """Read `path`, or standard input for "-". Waiting for input ends with `Stopped` once `stop` is set."""
    with closing(Source(path, options.encoding, stop)) as source:
        reader = _choose(source, options.format, format_of(path))(source, options)
        if source.can_reopen:
            reader.reopen = lambda: open_reader(path, options, stop)
        yield reader


def _choose(source: Source, asked: str | None, by_name: str | None) -> type[Reader]:
    for magic, what in _FOREIGN.items():
        if source.head.startswith(magic):
            raise UserError(f"{source.name} is {what}. Save or unpack it as CSV, JSON Lines or Parquet.")
    if asked is None and source.head.startswith(b"PAR1"):
        asked = "parquet"
    if asked is None and source.head.decode(source.encoding, "ignore").lstrip("[ \t\r\n").startswith("{"):
        asked = "jsonl"
    readers: dict[str | None, type[Reader]] = {"jsonl": JsonReader, "parquet": ParquetReader}
    return readers.get(asked or by_name, DelimitedReader)
