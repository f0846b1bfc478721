"""Writing a snapshot to a file."""

import os
import secrets
from pathlib import Path


def write_atomically(path: Path, data: bytes) -> None:
    """Whenever the process dies, the path holds the old file or the whole new one."""
    path = path.resolve()
    if path.exists() and not path.is_file():  # renaming would replace a device or a pipe
        raise OSError(f"cannot save a snapshot to {path}: it is not a regular file")
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    mode = path.stat().st_mode & 0o777 if path.exists() else 0o666
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # not the name of the partial file
    finally:
        partial.unlink(missing_ok=True)
