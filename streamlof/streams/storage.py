"""A stream's state as records, and back."""

import math
from collections.abc import Mapping
from typing import Any

import msgspec

from streamlof.errors import SnapshotError
from streamlof.state.envelope import seal
from streamlof.state.records import (
    Checkpoint,
    KeyRecord,
    Sections,
    SharedRecord,
    Snapshot,
    read_key,
    require,
    validating,
)
from streamlof.streams.intake import Intake
from streamlof.streams.keys import Entry, KeyState, KeyTable, TableState
from streamlof.streams.plan import Plan
from streamlof.streams.stream import Stream

_BUILT_IN = {"read": 1, "derive": 1, "score": 1}  # the version of each section that every stream has


def _versions(stream: Stream) -> dict[str, int]:
    return _BUILT_IN | {stage.name: stage.version for stage in stream.stages}


def _stamped(stream: Stream, sections: Sections) -> Sections:
    versions = _versions(stream)
    return {name: {"version": versions[name]} | section for name, section in sections.items() if section}


def _check_versions(stream: Stream, sections: Sections) -> Sections:
    for name, version in _versions(stream).items():
        if name in sections and sections[name]["version"] > version:
            raise SnapshotError(
                f"the snapshot's {name!r} section is from a later release; it needs a newer streamlof"
            )
    return sections


def _sections_of(stream: Stream, table: KeyTable, entry: Entry) -> Sections:
    sections = {"read": msgspec.structs.asdict(entry.state())} | stream.model_of(table, entry).sections()
    parts = {stage.name: stage.save_part(stream, entry.parts[stage.slot]) for stage in stream.keeping}
    return _stamped(stream, sections | parts)


def _shared_record(stream: Stream, settings: dict[str, Any]) -> bytes:
    read = stream.intake.save() | {"tables": [table.saved() for table in stream.tables]}
    sections = _stamped(stream, {"read": read} | {stage.name: stage.save() for stage in stream.stages})
    common = [_sections_of(stream, table, table.common) for table in stream.tables]
    keys = sum(len(table.entries) for table in stream.tables)
    return seal(SharedRecord(settings, keys, sections, common, stream.memo))


def _key_records(stream: Stream, number: int, entries: Any) -> dict[str, bytes]:
    table, name_of = stream.tables[number], stream.plan.keyings[number].record_name
    return {name_of(e.key): seal(KeyRecord(e.key, _sections_of(stream, table, e), number)) for e in entries}


def snapshot(stream: Stream, settings: dict[str, Any]) -> bytes:
    keys: dict[str, bytes] = {}
    for number in range(len(stream.plan.keyings)):
        keys |= _key_records(stream, number, stream.tables[number].entries.values())
    return seal(Snapshot(_shared_record(stream, settings), keys))


def checkpoint(stream: Stream, settings: dict[str, Any], full: bool) -> Checkpoint:
    taken = Checkpoint(_shared_record(stream, settings), {}, [])
    for number, keying in enumerate(stream.plan.keyings):
        changed, evicted = stream.tables[number].take_changes(full)
        taken.changed.update(_key_records(stream, number, changed))
        taken.evicted.extend(map(keying.record_name, evicted))
    return taken


def _revived(stream: Stream, key: str, sections: Sections) -> Entry:
    state = msgspec.convert(_check_versions(stream, sections).get("read", {}), KeyState)
    require(min(state.serial, state.rows, state.born) >= 0 and state.seen_at < math.inf, "key record")
    return stream.furnish(Entry(**msgspec.structs.asdict(state), key=key, stored=True), sections)


def read_keys(
    stream: Stream, settings: dict[str, Any], records: Mapping[str, bytes]
) -> list[tuple[KeyRecord, Entry]]:
    keys = []
    for name, data in records.items():
        record = read_key(data, settings)
        with validating():
            require(0 <= record.table < len(stream.plan.keyings), "key record")
            if (own := stream.plan.keyings[record.table].record_name(record.key)) != name:
                raise SnapshotError(f"the record given for the key {name!r} is that of {own!r}")
            entry = _revived(stream, record.key, record.sections)
            require(entry.serial, "key record")
        record.sections = {}
        keys.append((record, entry))
    return keys


def restored(plan: Plan, shared: SharedRecord, records: Mapping[str, bytes]) -> Stream:
    """A new stream with this state, which was stored under this plan. Raises SnapshotError."""
    stream = Stream(plan)
    stream.memo, keys = shared.memo, read_keys(stream, shared.settings, records)
    respelt = [(record, entry) for record, entry in keys if record.respelt and record.respelt not in records]
    respelt = list({record.respelt: (record, entry) for record, entry in respelt}.values())
    for record, entry in respelt:
        entry.key, entry.stored = record.respelt or "", False
    with validating():
        read = _check_versions(stream, shared.sections)["read"]
        states = msgspec.convert(read["tables"], list[TableState])
        require(len(states) == len(shared.common) == len(stream.tables), "number of tables")
        for number, (state, common) in enumerate(zip(states, shared.common, strict=True)):
            entries = [entry for record, entry in keys if record.table == number]
            require(len(entries) <= plan.max_keys, "number of keys")
            stream.tables[number] = KeyTable(plan.max_keys, plan.max_idle, state, entries)
            stream.tables[number].common = _revived(stream, "", common)
        for record, entry in respelt:
            stream.tables[0].mark(entry)
            stream.tables[0].unstore(record.key)
        stream.intake = Intake(plan, stream.tables, read)
        for stage in stream.stages:
            stage.load(stream, shared.sections.get(stage.name, {}))
    return stream
