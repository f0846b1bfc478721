"""The state topic's format, which docs/kafka-recovery.md describes. Every later release must read it."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

if TYPE_CHECKING:
    from streamlof import Checkpoint

FORMAT = 2  # 1 is the same without steps, and without the manifest's fields that have defaults
CHUNK_BYTES = 512 << 10
_MANIFEST = b"manifest"
_SHARED = b"shared"
_KEY = b"key/"
_STEP = b"step/"

Records = Iterator[tuple[bytes, bytes | None]]
"""Record keys and values, None being a tombstone."""


class Heard(NamedTuple):
    """When the last row arrived, by the wall clock, where it left the model's clock, and its age then."""

    wall: float
    event: float
    lag: float


class Tuned(NamedTuple):
    """A setting from the control topic. It holds for as long as the service's own is still `over`."""

    value: Any
    over: Any


class Manifest(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Says whose state a partition holds, and that it has learnt the input from `origin` up to `offset`."""

    format: int
    group: str
    input: str
    input_id: str
    origin: int
    offset: int
    keys: int
    control_id: str | None = None
    control: int = 0  # the first offset of the control topic that has not taken effect
    tuned: dict[str, Tuned] = {}
    heard: Heard | None = None
    seeded: bool = False


class Step(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Something besides the input that changed a model, just before the input's `offset`."""

    offset: int
    tick: float | None = None
    commands: list[bytes] = []
    control: int | None = None  # as in the manifest, after these commands
    adopted: dict[str, bytes] = {}  # keys' models from the seed
    skipped: list[int] = []  # offsets whose schema the registry did not have


class SavedState(NamedTuple):
    manifest: Manifest
    shared: bytes
    keys: dict[str, bytes]
    steps: list[Step]  # since the checkpoint, in order


def decode_state(records: Mapping[bytes, bytes]) -> SavedState | None:
    """The state in a partition's newest records, or None if there are none. ValueError if it is unsound."""
    if not records:
        return None
    if _MANIFEST not in records:
        raise ValueError("it has no manifest")
    version = msgspec.json.decode(records[_MANIFEST], type=dict).get("format")
    if version not in range(1, FORMAT + 1):
        raise ValueError(f"it has format {version}, and this release reads formats 1 to {FORMAT}")
    manifest = msgspec.json.decode(records[_MANIFEST], type=Manifest)
    entries = join_chunks(records)
    keys = keys_in(entries)
    if len(keys) != manifest.keys:
        raise ValueError(f"it holds {len(keys)} of its {manifest.keys} keys")
    names = [_step_entry(number) for number in range(sum(entry.startswith(_STEP) for entry in entries))]
    if not all(name in entries for name in names):
        raise ValueError("one of its steps is missing")
    steps = [msgspec.msgpack.decode(entries[name], type=Step) for name in names]
    return SavedState(manifest, entries.get(_SHARED, b""), keys, steps)


def join_chunks(records: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
    return {
        entry: b"".join(records.get(_chunk_key(entry, index), b"") for index in range(count))
        for entry, count in _chunk_counts(records).items()
    }


def keys_in(entries: Mapping[bytes, bytes]) -> dict[str, bytes]:
    pairs = (value for entry, value in entries.items() if entry.startswith(_KEY))
    return dict(msgspec.msgpack.decode(pair, type=tuple[str, bytes]) for pair in pairs)


class StateWriter:
    """Turns checkpoints into records. It knows how many chunks each entry has, to delete those left over."""

    def __init__(self, records: Mapping[bytes, bytes], chunk_bytes: int = CHUNK_BYTES) -> None:
        self._chunks = _chunk_counts(records)
        self._chunk_bytes = chunk_bytes
        self.steps = sum(entry.startswith(_STEP) for entry in self._chunks)

    def write(self, checkpoint: "Checkpoint", manifest: Manifest, replace: bool = False) -> Records:
        """A checkpoint takes the place of the steps before it, and with `replace`, of everything."""
        if replace:
            yield from self.clear()
        for number in range(self.steps):
            yield from self.entry(_step_entry(number), b"")
        self.steps = 0
        yield from self.delete_keys(checkpoint.evicted)
        yield from self.write_keys(checkpoint.changed)
        yield from self.entry(_SHARED, checkpoint.shared)
        yield _MANIFEST, msgspec.json.encode(manifest)

    def write_step(self, step: Step) -> Records:
        self.steps += 1
        return self.entry(_step_entry(self.steps - 1), msgspec.msgpack.encode(step))

    def write_keys(self, keys: Mapping[str, bytes]) -> Records:
        for key, snapshot in keys.items():
            yield from self.entry(_key_entry(key), msgspec.msgpack.encode((key, snapshot)))

    def delete_keys(self, keys: Iterable[str]) -> Records:
        for key in keys:
            yield from self.entry(_key_entry(key), b"")

    def clear(self) -> Records:
        for entry in list(self._chunks):
            yield from self.entry(entry, b"")

    def entry(self, entry: bytes, value: bytes) -> Records:
        size = self._chunk_bytes
        chunks = [value[start : start + size] for start in range(0, len(value), size)]
        before = self._chunks.pop(entry, 0)
        if chunks:
            self._chunks[entry] = len(chunks)
        for index, chunk in enumerate(itertools.chain(chunks, [None] * (before - len(chunks)))):
            yield _chunk_key(entry, index), chunk


def _key_entry(key: str) -> bytes:
    # A hash, because a model's key can be of any length and a record's cannot.
    return _KEY + hashlib.blake2b(key.encode(), digest_size=16).hexdigest().encode()


def _step_entry(number: int) -> bytes:
    return b"%s%d" % (_STEP, number)


def _chunk_key(entry: bytes, index: int) -> bytes:
    return b"%s/%d" % (entry, index)


def _chunk_counts(records: Mapping[bytes, bytes]) -> Counter[bytes]:
    return Counter(key.rpartition(b"/")[0] for key in records if key != _MANIFEST)
