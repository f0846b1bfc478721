"""A file or a pipe as blocks of whole lines: large when the input is ahead, at once when it is live."""

import codecs
import contextlib
import gzip
import json
import os
import queue
import stat
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from threading import Event, Thread
from typing import IO

from streamlof.io.errors import InputError, Message, NoRows, Option, Stopped

BLOCK_BYTES = 1 << 19
MAX_LINE = 1 << 24
_CHUNK_BYTES = 1 << 16
_FIRST_WAIT = 0.25  # seconds that a pipe gets to fill the first block, from which its dialect is told
_POLL = 0.05


class Source:
    """A thread reads ahead, so that waiting on a silent pipe never holds up a signal."""

    def __init__(self, path: Path, encoding: str | None, stop: Event) -> None:
        self._path, self._files = path, contextlib.ExitStack()
        is_stdin = str(path) == "-"
        self.name = "standard input" if is_stdin else str(path)
        self._file = open(os.dup(sys.stdin.fileno()) if is_stdin else path, "rb")  # noqa: SIM115
        status = os.fstat(self._file.fileno())
        self._size = status.st_size if stat.S_ISREG(status.st_mode) else None
        self.can_reopen = self._size is not None and not is_stdin
        self._gzipped = False
        self.progress: float | None = None
        self._stop, self._closed, self.ended = stop, False, False
        self._chunks: queue.Queue[tuple[bytes, int] | Exception] = queue.Queue(
            2 * BLOCK_BYTES // _CHUNK_BYTES
        )
        Thread(target=self._pump, daemon=True).start()
        self.head = self._block(_FIRST_WAIT)
        if not self.head:
            raise NoRows(f"{self.name} is empty.")
        # Reads the byte-order mark, if there is one; otherwise UTF-8.
        self.encoding = encoding or json.detect_encoding(self.head)

    @property
    def is_ahead(self) -> bool:
        """Whether more can be read without waiting on a live pipe."""
        return self._size is not None

    def close(self) -> None:
        self._closed = True
        self._files.close()
        while not self._chunks.empty():
            self._chunks.get()

    def blocks(self) -> Iterator[bytes]:
        block = self.head
        while block:
            yield block
            block = self._block(0)

    def whole(self) -> IO[bytes]:
        """The bytes as a file to seek in, for the formats that are read from their end."""
        if self.can_reopen and not self._gzipped:
            return self._files.enter_context(open(self._path, "rb"))
        file = self._files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        file.writelines(self.blocks())
        file.seek(0)
        return file

    def decoded(self) -> Iterator[str]:
        """Bytes that do not decode become lone surrogates: see `undecodable`."""
        try:
            yield from codecs.iterdecode(self.blocks(), self.encoding, "surrogateescape")
        except UnicodeError as error:
            problem = f"{self.name} is not {self.encoding} text ({error}). Use "
            raise InputError(problem, Option("encoding"), ".") from None

    def texts(self) -> Iterator[str]:
        """Blocks of whole lines."""
        rest, after_return = "", False
        for block in self.decoded():
            text = rest + block
            # A lone CR ends a line only in a file that has no LF; else its LF is still to come.
            end = text.rfind("\n") + 1 or text.rfind("\r") + 1
            if after_return and text.startswith("\n"):
                text, end = text[1:], end - 1
            whole, rest = text[:end], text[end:]
            after_return = text.endswith("\r") and not rest
            if len(rest) > MAX_LINE:
                raise InputError(f"{self.name} has a line of over {MAX_LINE:,} characters.")
            if whole:
                yield whole
        if rest:
            yield rest + "\n"

    def undecodable(self, text: str) -> str | None:
        """Why `text` cannot be used, if it holds bytes that did not decode."""
        if text.isascii() or printable(text) == text:
            return None
        return Message(f"not {self.encoding} text; name the encoding, such as ", Option("encoding", "cp1252"))

    def _block(self, wait: float) -> bytes:
        chunks: list[bytes] = []
        size, deadline = 0, float("inf")
        while size < BLOCK_BYTES and not self.ended:
            if self._stop.is_set():
                raise Stopped
            patient = time.monotonic() < deadline
            try:
                item = self._chunks.get(patient, _POLL)
            except queue.Empty:
                if patient:
                    continue
                break
            if isinstance(item, Exception):
                raise InputError(f"{self.name} cannot be read to its end: {item}")
            chunk, position = item
            self.ended = not chunk
            if self._size:
                self.progress = min(position / self._size, 1.0)
            elif not chunks:
                deadline = time.monotonic() + wait
            chunks.append(chunk)
            size += len(chunk)
        return b"".join(chunks)

    def _pump(self) -> None:
        try:
            with self._file as file:
                self._gzipped = file.peek(2).startswith(b"\x1f\x8b")
                stream = gzip.GzipFile(fileobj=file) if self._gzipped else file
                while not self._closed:
                    chunk = stream.read1(_CHUNK_BYTES)
                    self._chunks.put((chunk, file.tell() if self._size else 0))
                    if not chunk:
                        return
        except (OSError, EOFError, zlib.error) as error:
            self._chunks.put(error)


def printable(text: str) -> str:
    r"""`text` with the bytes that did not decode written as \xe9."""
    return text.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def split_lines(text: str) -> list[str]:
    """A block's lines, without their ends. Unlike `str.splitlines`, this breaks only at CR and LF."""
    return unix_line_ends(text).split("\n")[:-1]


def unix_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
