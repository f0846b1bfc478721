"""The file that --state names: one run at a time may learn into it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

import streamlof
from streamlof.io.errors import InputError

_LABEL = "label"
_UNIT = "unit of "  # in the model's memo, before a column's name


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Two runs would both start from the same model, and the second to end would undo the first."""
    real = path.resolve()
    if not os.access(real.parent, os.W_OK):
        raise InputError(f"--state {path} could not be saved: its folder is missing or read-only.")
    held: list[int] = []
    marker = real.with_name(f".{real.name}.lock")
    lock = filelock.FileLock(marker, blocking=False, on_acquired=held.append)
    try:
        lock.acquire()
        while not os.fstat(held[-1]).st_nlink:  # the run before removed it just as this one opened it
            lock.release()
            lock.acquire()
    except filelock.Timeout:
        raise InputError(
            f"--state {path} is in use by another run. Wait for it to end, or only judge, with --no-learn."
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):
            marker.unlink()
        lock.release()


def load(path: Path) -> Any:
    try:
        return streamlof.load(path)
    except streamlof.SnapshotError as error:
        raise InputError(f"--state {path}: {error}") from None


def units_of(model: Any) -> dict[str, str]:
    """The unit in which each column was learnt, so that a later file in kW is not taken for one in W."""
    memo = model.memo if model else {}
    return {entry.removeprefix(_UNIT): unit for entry, unit in memo.items() if entry.startswith(_UNIT)}


def label_of(model: Any) -> str | None:
    """The column of labels in earlier runs, which must not become a feature when --label is left out."""
    return model.memo.get(_LABEL) if model else None


def save(path: Path, model: Any, units: Mapping[str, str], label: str | None) -> None:
    model.memo.update(
        {_UNIT + name: unit for name, unit in units.items()} | ({_LABEL: label} if label else {})
    )
    model.save(path)
