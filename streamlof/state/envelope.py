"""A record as bytes: a header with a version and a checksum, then MessagePack that may hold arrays."""

import functools
import hashlib
import struct
from typing import Any

import msgspec
import numpy as np

from streamlof.errors import SnapshotError

FORMAT_VERSION = 2
_MAGIC = b"STREAMLOF\n"
_HEADER = struct.Struct(f"<{len(_MAGIC)}sHQ32s")  # magic, version, the body's length and its SHA-256
_ARRAY = 1  # its MessagePack extension type
_ITEMS = frozenset({"f8", "f4", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "b1"})


@functools.lru_cache(256)
def _describe(dtype: np.dtype) -> tuple[bytes, np.dtype]:
    """Such as `f8` or `age:i8,gaps:f8*3`, and the packed, little-endian type that this stands for."""
    if dtype.names is None:
        text = dtype.str[1:]
    else:
        parts = ((name, dtype[name].base.str[1:], dtype[name].shape) for name in dtype.names)
        text = ",".join("*".join([f"{name}:{item}", *map(str, shape)]) for name, item, shape in parts)
    return text.encode(), _parse(text.encode())


@functools.lru_cache(256)
def _parse(description: bytes) -> np.dtype:
    fields = []
    for part in description.decode().split(","):
        name, _, kind = part.rpartition(":")
        item, *shape = kind.split("*")
        if item not in _ITEMS:
            raise ValueError(f"an array has items of the unknown type {item!r}")
        fields.append((name, f"<{item}", tuple(map(int, shape))))
    return np.dtype(fields if fields[0][0] else fields[0][1])


def _pack_array(array: Any) -> msgspec.msgpack.Ext:
    if not isinstance(array, np.ndarray) or array.ndim != 1:
        raise NotImplementedError(f"stored state cannot hold {type(array).__name__}")
    description, dtype = _describe(array.dtype)
    return msgspec.msgpack.Ext(_ARRAY, description + b"\n" + array.astype(dtype, copy=False).tobytes())


def _unpack_array(code: int, data: memoryview) -> np.ndarray:
    description, _, cells = bytes(data).partition(b"\n")
    if code != _ARRAY:
        raise ValueError(f"it has a value of the unknown type {code}")
    return np.frombuffer(cells, _parse(description))


_encode = msgspec.msgpack.Encoder(enc_hook=_pack_array).encode
_decode = msgspec.msgpack.Decoder(ext_hook=_unpack_array).decode


def seal(record: Any) -> bytes:
    body = _encode(record)
    return _HEADER.pack(_MAGIC, FORMAT_VERSION, len(body), hashlib.sha256(body).digest()) + body


def unseal(data: bytes) -> tuple[int, Any]:
    """The format version, and the body as plain data and read-only arrays."""
    if not _MAGIC.startswith(bytes(data[: len(_MAGIC)])):
        raise SnapshotError("this is not a streamlof snapshot")
    if len(data) < _HEADER.size:
        raise SnapshotError(f"the snapshot is truncated: it has only {len(data)} bytes")
    _, version, length, digest = _HEADER.unpack_from(data)
    body = memoryview(data)[_HEADER.size :]
    if version > FORMAT_VERSION:
        raise SnapshotError(
            f"the snapshot has format version {version}, and this release reads up to version "
            f"{FORMAT_VERSION}; it needs a newer streamlof"
        )
    if len(body) < length:
        raise SnapshotError(f"the snapshot is truncated: {length - len(body)} bytes are missing")
    if version == 0 or len(body) > length or hashlib.sha256(body).digest() != digest:
        raise SnapshotError("the snapshot has been altered: its checksum does not match")
    return version, _decode(body)
