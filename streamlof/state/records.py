"""The three kinds of record, read from any released version into the present form."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from streamlof.errors import SnapshotError
from streamlof.state import version1
from streamlof.state.envelope import unseal

Section = dict[str, Any]
Sections = dict[str, Section]  # by the name of the stage that owns each


class Checkpoint(NamedTuple):
    """What changed in a model with keys since its last checkpoint, as records to store."""

    shared: bytes
    changed: dict[str, bytes]
    evicted: list[str]


class Snapshot(msgspec.Struct):
    shared: bytes
    keys: dict[str, bytes]


class SharedRecord(msgspec.Struct):
    settings: dict[str, Any]
    keys: int  # how many key records go with it
    sections: Sections
    common: list[Sections]  # for each table of keys, what they share; of a lone detector, its own
    memo: dict[str, str] = {}


class KeyRecord(msgspec.Struct, omit_defaults=True):
    key: str
    sections: Sections
    table: int = 0
    respelt: str | None = None  # how the present release reads an older one's key, if in another way


@contextlib.contextmanager
def validating() -> Iterator[None]:
    """Whatever goes wrong in making sense of stored state is a fault of that state."""
    try:
        yield
    except SnapshotError:
        raise
    except (
        ValueError,
        TypeError,
        LookupError,
        ArithmeticError,
        RecursionError,
        msgspec.DecodeError,
    ) as error:
        raise SnapshotError(f"the snapshot is not valid: {error}") from None


def require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"impossible {what}")


def read_snapshot(data: bytes) -> Snapshot:
    with validating():
        version, body = unseal(data)
        snapshot = msgspec.convert(body, Snapshot, builtin_types=[bytes])
        require(unseal(snapshot.shared)[0] == version, "version")  # the checksum does not cover it
        return snapshot


def read_shared(data: bytes) -> SharedRecord:
    with validating():
        version, body = unseal(data)
        return msgspec.convert(version1.shared_record(body) if version == 1 else body, SharedRecord)


def read_key(data: bytes, settings: dict[str, Any]) -> KeyRecord:
    with validating():
        version, body = unseal(data)
        return msgspec.convert(version1.key_record(body, settings) if version == 1 else body, KeyRecord)
