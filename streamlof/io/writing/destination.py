"""Where output goes. A file takes its name only once it is whole."""

import contextlib
import gzip
import os
import secrets
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from streamlof.io.errors import InputError


class Destination:
    """A file, written as NAME.xxxx.partial and renamed by `finish`; or a device; or standard output."""

    def __init__(self, path: Path | None) -> None:
        self.partial: Path | None = None
        self._stack = contextlib.ExitStack()
        self.stream: Any
        if path is None:
            # Its own descriptor: after a closed pipe, nothing is left for Python to flush at exit.
            self.stream = self._file = self._open(os.dup(sys.stdout.fileno()), "wb")
            return
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file in it.")
        if path.exists() and not path.is_file():
            self.stream = self._file = self._open(path, "wb")
            return
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"{path} is read-only.")
        self._path = path.resolve()
        self.partial = self._path.with_name(f"{self._path.name}.{secrets.token_hex(2)}.partial")
        try:
            self.stream = self._file = self._open(self.partial, "xb")
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}.") from None
        if path.exists():
            shutil.copymode(path, self.partial)
        if path.suffix.lower() == ".gz":
            self.stream = self._stack.enter_context(gzip.GzipFile("", "wb", 1, self._file, mtime=0))

    def _open(self, file: Path | int, mode: str) -> Any:
        return self._stack.enter_context(open(file, mode))

    def finish(self) -> None:
        self._stack.close()
        if self.partial:
            with open(self.partial, "rb+") as file:
                os.fsync(file.fileno())
            self.partial.replace(self._path)
            self.partial = None

    def keep_partial(self) -> Path | None:
        self._stack.close()
        kept, self.partial = self.partial, None
        return kept

    def close(self) -> None:
        """Remove what was neither finished nor kept."""
        with contextlib.suppress(OSError):
            self._stack.close()
        if self.partial:
            self.partial.unlink(missing_ok=True)


def check_distinct(sources: Sequence[Path], written: dict[str, Path | None], to_stdout: bool) -> None:
    """Refuse to write over the input, or to write two things to one file."""
    seen = {_identity(sys.stdin if str(source) == "-" else source): "the input" for source in sources}
    targets: dict[str, Any] = {"standard output": sys.stdout if to_stdout else None, **written}
    for name, target in targets.items():
        if target is None or (identity := _identity(target)) is None:
            continue
        if identity in seen:
            raise InputError(f"{name} is the same file as {seen[identity]}, and would destroy it.")
        seen[identity] = name


def _identity(file: Any) -> object:
    """Equal for any two names of one regular file, whether it exists yet or not."""
    if isinstance(file, Path) and not file.exists():
        return file.resolve()
    target = file if isinstance(file, Path) else file.fileno()
    status = os.stat(target)
    return (status.st_dev, status.st_ino) if os.path.isfile(target) else None
