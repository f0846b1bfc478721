"""What a detector has learnt, as versioned and checksummed MessagePack. See docs/snapshots.md."""

import hashlib
import struct
from typing import Any, NamedTuple, TypeVar

import msgspec

from streamlof.engine.handles import ModelState
from streamlof.errors import SnapshotError
from streamlof.fields.clock import Clock
from streamlof.fields.schema import SchemaState

FORMAT_VERSION = 1
_MAGIC = b"STREAMLOF\n"
_HEADER = struct.Struct(f"<{len(_MAGIC)}sHQ32s")  # magic, version, the body's length and its SHA-256

Body = TypeVar("Body")


class Checkpoint(NamedTuple):
    """What changed in a `PerKey` since its last checkpoint, as records to store."""

    shared: bytes
    changed: dict[str, bytes]
    evicted: list[str]


class SharedRecord(msgspec.Struct):
    settings: dict[str, Any]
    schema: SchemaState
    clock: Clock
    model: ModelState  # a lone detector's, or the one that keys share
    keys: int = 0  # how many key records go with it


class KeyRecord(msgspec.Struct):
    key: str
    serial: int  # orders the keys by their last row
    seen_at: float  # the stream's clock at that row
    model: ModelState


class Snapshot(msgspec.Struct):
    shared: bytes
    keys: dict[str, bytes]


def require(holds: bool, what: str) -> None:
    if not holds:
        raise SnapshotError(f"the snapshot is not valid: impossible {what}")


def seal(record: msgspec.Struct) -> bytes:
    body = msgspec.msgpack.encode(record)
    return _HEADER.pack(_MAGIC, FORMAT_VERSION, len(body), hashlib.sha256(body).digest()) + body


def unseal(data: bytes, kind: type[Body]) -> Body:
    if not _MAGIC.startswith(bytes(data[: len(_MAGIC)])):
        raise SnapshotError("this is not a streamlof snapshot")
    if len(data) < _HEADER.size:
        raise SnapshotError(f"the snapshot is truncated: it has only {len(data)} bytes")
    _, version, length, digest = _HEADER.unpack_from(data)
    body = memoryview(data)[_HEADER.size :]
    if version > FORMAT_VERSION:
        raise SnapshotError(
            f"the snapshot has format version {version}, and this release reads version {FORMAT_VERSION}; "
            "it needs a newer streamlof"
        )
    if len(body) < length:
        raise SnapshotError(f"the snapshot is truncated: {length - len(body)} bytes are missing")
    if version == 0 or len(body) > length or hashlib.sha256(body).digest() != digest:
        raise SnapshotError("the snapshot has been altered: its checksum does not match")
    try:
        return msgspec.msgpack.decode(body, type=kind)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise SnapshotError(f"the snapshot is not valid: {error}") from None
