"""Parquet, a few thousand rows at a time."""

from collections.abc import Iterator

import pyarrow as pa

from streamlof.io.errors import InputError
from streamlof.io.options import ReadOptions
from streamlof.io.reading.batch import InputBatch, Reader
from streamlof.io.reading.source import Source

_BATCH_ROWS = 8192


class ParquetReader(Reader):
    format = "parquet"
    unit = "row"

    def __init__(self, source: Source, options: ReadOptions) -> None:
        import pyarrow.parquet

        super().__init__(source.name)
        file = source.whole()
        try:
            self._file = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 18, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{source.name} is not a whole Parquet file: {error}") from None
        self.schema = self._file.schema_arrow
        flat = _flatten(self.schema.empty_table()).schema
        self.names = flat.names
        if len(set(self.names)) < len(self.names):
            raise InputError(f"{source.name} has two columns of the same name.")
        for field in flat:
            if (
                pa.types.is_nested(field.type)
                or "binary" in str(field.type)
                or "extension" in str(field.type)
            ):
                self.left_out[field.name] = "lists or bytes"

    def batches(self) -> Iterator[InputBatch]:
        done = 0
        try:
            for rows in self._file.iter_batches(_BATCH_ROWS, use_threads=False):
                table = pa.Table.from_batches([rows])
                start, done = done, done + len(table)
                progress = done / self._file.metadata.num_rows
                yield InputBatch(self, _flatten(table), range(start + 1, done + 1), table, progress=progress)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{self.name} is damaged after row {done:,}: {error}") from None


def _flatten(table: pa.Table) -> pa.Table:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table
