"""Where the scored rows go, and in which format."""

import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import numpy as np

from streamlof.cli.flags import as_flag
from streamlof.cli.request import Request
from streamlof.cli.terminal import Terminal
from streamlof.io.columns import Preview
from streamlof.io.errors import InputError
from streamlof.io.prepare import Preparer
from streamlof.io.reading import format_of
from streamlof.io.reading.batch import Reader
from streamlof.io.scored import Scored
from streamlof.io.writing.destination import Destination
from streamlof.io.writing.writers import (
    DelimitedWriter,
    JsonWriter,
    Output,
    ParquetWriter,
    Writer,
    result_names,
)


class RowOutput:
    def __init__(
        self,
        request: Request,
        reader: Reader,
        preview: Preview,
        preparer: Preparer,
        keyed: bool,
        terminal: Terminal,
        stack: ExitStack,
    ) -> None:
        self._alerts_only = request.alerts_only
        form = request.output_format or (request.output and format_of(request.output)) or reader.format
        if form == "xlsx":
            raise InputError(f"-o {request.output}: workbooks are not written. Excel opens a .csv.")
        stream: Any = terminal
        self._file: Destination | None = None
        if request.output or not (sys.stdout.isatty() and terminal.console.is_terminal):
            self._file = stack.enter_context(closing(Destination(request.output)))
            stream = self._file.stream
        elif form == "parquet":
            form = "csv"
        results = result_names(request.explain, keyed)
        output = Output(stream, reader, preview.first, results, as_flag)
        self._writer: Writer
        if form in ("jsonl", "json"):
            self._writer = JsonWriter(output)
        elif form == "parquet":
            self._writer = ParquetWriter(output)
        else:
            delimiter = (form == reader.format and reader.delimiter) or {"csv": ",", "tsv": "\t"}[form]
            self._writer = DelimitedWriter(output, delimiter, lambda: preparer.decimal_comma)
        stack.callback(self._abandon)
        self.notes = self._writer.notes
        for result, name in zip(results, self._writer.names, strict=True):
            if result != name:
                reader.notes.append(f"The input has its own {result!r}, so the result is named {name!r}.")

    def write(self, scored: Scored) -> None:
        flagged = scored.found.is_outlier
        chosen = np.flatnonzero(flagged) if self._alerts_only else np.arange(len(flagged))
        if len(chosen):
            self._writer.write(scored, chosen)

    def finish(self, whole: bool) -> Path | None:
        """Give the file its name; or, if it is not whole, return the name that it is kept under."""
        self._writer.close()
        if self._file and whole:
            self._file.finish()
        return self._file.keep_partial() if self._file else None

    def _abandon(self) -> None:
        with suppress(OSError):
            self._writer.close()
