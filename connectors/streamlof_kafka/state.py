"""The state topic's format, which docs/kafka.md describes. Every later release must read it."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

import msgspec

if TYPE_CHECKING:
    from streamlof import Checkpoint

FORMAT = 1
CHUNK_BYTES = 512 << 10
_MANIFEST = b"manifest"
_SHARED = b"shared"


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """Says whose state a partition holds, and that it has learnt the input from `origin` up to `offset`."""

    format: int = FORMAT
    group: str
    input: str
    input_id: str
    origin: int
    offset: int
    keys: int


class SavedState(NamedTuple):
    manifest: Manifest
    shared: bytes
    keys: dict[str, bytes]


def decode_state(records: Mapping[bytes, bytes]) -> SavedState | None:
    """The state in a partition's newest records, or None if there are none. ValueError if it is unsound."""
    if not records:
        return None
    if _MANIFEST not in records:
        raise ValueError("it has no manifest")
    version = msgspec.json.decode(records[_MANIFEST], type=dict).get("format")
    if version != FORMAT:
        raise ValueError(f"it has format {version}, and this release reads format {FORMAT}")
    manifest = msgspec.json.decode(records[_MANIFEST], type=Manifest)
    entries = {}
    for entry, count in _chunk_counts(records).items():
        entries[entry] = b"".join(records.get(_chunk_key(entry, index), b"") for index in range(count))
    shared = entries.pop(_SHARED, b"")
    keys = dict(msgspec.msgpack.decode(value, type=tuple[str, bytes]) for value in entries.values())
    if len(keys) != manifest.keys:
        raise ValueError(f"it holds {len(keys)} of its {manifest.keys} keys")
    return SavedState(manifest, shared, keys)


class StateWriter:
    """Turns checkpoints into records. It knows how many chunks each entry has, to delete those left over."""

    def __init__(self, records: Mapping[bytes, bytes], chunk_bytes: int = CHUNK_BYTES) -> None:
        self._chunks = _chunk_counts(records)
        self._chunk_bytes = chunk_bytes

    def write(
        self, checkpoint: "Checkpoint", manifest: Manifest, replace: bool = False
    ) -> Iterator[tuple[bytes, bytes | None]]:
        """Record keys and values, None being a tombstone. `replace` deletes all that was there before."""
        for entry in list(self._chunks) if replace else map(_key_entry, checkpoint.evicted):
            yield from self._entry(entry, b"")
        for key, snapshot in checkpoint.changed.items():
            yield from self._entry(_key_entry(key), msgspec.msgpack.encode((key, snapshot)))
        yield from self._entry(_SHARED, checkpoint.shared)
        yield _MANIFEST, msgspec.json.encode(manifest)

    def _entry(self, entry: bytes, value: bytes) -> Iterator[tuple[bytes, bytes | None]]:
        size = self._chunk_bytes
        chunks = [value[start : start + size] for start in range(0, len(value), size)]
        before = self._chunks.pop(entry, 0)
        if chunks:
            self._chunks[entry] = len(chunks)
        for index, chunk in enumerate(itertools.chain(chunks, [None] * (before - len(chunks)))):
            yield _chunk_key(entry, index), chunk


def _key_entry(key: str) -> bytes:
    # A hash, because a model's key can be of any length and a record's cannot.
    return b"key/" + hashlib.blake2b(key.encode(), digest_size=16).hexdigest().encode()


def _chunk_key(entry: bytes, index: int) -> bytes:
    return b"%s/%d" % (entry, index)


def _chunk_counts(records: Mapping[bytes, bytes]) -> Counter[bytes]:
    return Counter(key.rpartition(b"/")[0] for key in records if key != _MANIFEST)
