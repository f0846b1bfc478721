"""Chooses how to read each record."""

import json
import time
from collections.abc import Callable
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import UUID

import msgspec
from kafka.consumer.fetcher import ConsumerRecord

from ..errors import RegistryAway, RegistryNeeded, ServiceError, UnknownSchema
from ..security import resolve
from ..settings import Settings
from .connect import Conversions, conversions_in, convert, decimal_of_scale
from .debezium import DecimalCheck, changed_row, unwrap_schema
from .plain import TOO_DEEP, check_sizes, read_json

if TYPE_CHECKING:
    from streamlof import Fields

    from .registry import Registry, Schema

_ID_HEADER = "__value_schema_id"
# One of several registry nodes may not yet have a schema that was registered for this very record.
_REGISTRY_LAG_SECONDS = 5

_encode = msgspec.json.Encoder(decimal_format="number").encode


class _Format(NamedTuple):
    read: Callable[[bytes], Any]
    conversions: Conversions


class Decoder:
    def __init__(self, settings: Settings, fields: "Fields") -> None:
        self._debezium = settings.debezium
        self._decimals: Conversions = [
            (tuple(name.split(".")), decimal_of_scale(scale)) for name, scale in settings.decimals.items()
        ]
        self._check = DecimalCheck(lambda name: fields.role_of(name) in ("ignored", "category"))
        self._formats: dict[bytes, _Format] = {}
        self._registry: Registry | None = None
        if settings.schema_registry:
            from . import registry

            self._registry = registry.Registry(settings.schema_registry, resolve(settings.security))

    def close(self) -> None:
        if self._registry:
            self._registry.close()

    def read(self, record: ConsumerRecord) -> tuple[dict[str, Any], bytes]:
        """The record's row, and the same as JSON. A ValueError says why there is none."""
        value = record.value
        check_sizes(record.key, value)
        if record.headers and (header := dict(record.headers).get(_ID_HEADER)):
            value = header + value
        elif value[0] or len(value) < 5 or not self._is_framed(value):
            row = read_json(value)
            if not (self._debezium or self._decimals):
                return row, value
            return self._finish(row, described=False)
        start = 17 if value[0] else 5  # the magic byte 1 goes before a GUID, and 0 before an id
        read, conversions = self._formats.get(value[:start]) or self._fetch(value[:start], record)
        row = read(value[start:])
        if not isinstance(row, dict):
            row = {"value": row}  # a schema of one number
        if conversions:
            convert(row, conversions)
        return self._finish(row, described=True)

    def _is_framed(self, value: bytes) -> bool:
        """Without a registry, stray bytes should not stop the service: real ids are small, and not 0."""
        return self._registry is not None or 0 < int.from_bytes(value[1:5]) < 1 << 24

    def _finish(self, row: dict[str, Any], described: bool) -> tuple[dict[str, Any], bytes]:
        try:
            if self._debezium:
                event, carried_schema = unwrap_schema(row)
                row, described = changed_row(event), described or carried_schema
            if self._decimals:
                convert(row, self._decimals)
            if self._debezium and not described:
                self._check.see(row)
            event = _encode(row)
            # A row scores the same in any format. But JSON spells infinity as null, which would hide it.
            same = read_json(event)
            return msgspec.to_builtins(row, builtin_types=(Decimal,)) if b"null" in event else same, event
        except RecursionError:
            raise ValueError(TOO_DEEP) from None

    def _fetch(self, frame: bytes, record: ConsumerRecord) -> _Format:
        if (frame[0], len(frame)) not in ((0, 5), (1, 17)):
            raise ValueError(f"the header {_ID_HEADER} holds no schema id")
        if self._registry is None:
            raise RegistryNeeded(
                f"offset {record.offset} of partition {record.partition} of {record.topic!r} is in a schema "
                "registry's framing: give the registry with --schema-registry URL"
            )
        identity = UUID(bytes=frame[1:]) if frame[0] else int.from_bytes(frame[1:])
        try:
            self._formats[frame] = _format_of(identity, self._registry.schema(identity))
        except UnknownSchema as error:
            if abs(time.time() - record.timestamp / 1000) < _REGISTRY_LAG_SECONDS:
                raise RegistryAway(str(error)) from None
            raise
        return self._formats[frame]


def _format_of(identity: int | UUID, schema: "Schema") -> _Format:
    try:
        if schema.kind == "PROTOBUF":
            from .protobuf import protobuf_reader

            return _Format(protobuf_reader(schema), [])
        imports = {name: json.loads(text) for name, text in schema.imports.items()}
        conversions = conversions_in(json.loads(schema.text), imports)
        if schema.kind == "JSON":
            return _Format(read_json, conversions)
        from .avro import avro_reader

        return _Format(avro_reader(schema), conversions)
    except Exception as error:  # every record of this schema would become a dead letter
        raise ServiceError(f"cannot use the registry's {schema.kind} schema {identity}: {error}") from None
