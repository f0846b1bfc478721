"""Avro values, each read by the schema that wrote it."""

import io
import json
from collections.abc import Callable
from typing import Any

import fastavro

from .registry import Schema


def avro_reader(schema: Schema) -> Callable[[bytes], Any]:
    named: dict[str, Any] = {}
    for text in schema.imports.values():
        fastavro.parse_schema(json.loads(text), named)
    parsed = fastavro.parse_schema(json.loads(schema.text), named)

    def read(payload: bytes) -> Any:
        stream = io.BytesIO(payload)
        try:
            value = fastavro.schemaless_reader(stream, parsed)
        except Exception as error:  # wrong bytes fail in many ways, and the messages quote them
            raise ValueError(f"the value does not fit its Avro schema: {type(error).__name__}") from None
        if stream.tell() < len(payload):
            raise ValueError("the value does not fit its Avro schema: bytes are left over")
        return value

    return read
