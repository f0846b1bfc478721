"""From a record's bytes to a row: JSON, or Avro, Protobuf and JSON Schema in Confluent's framing."""

from .decoder import Decoder

__all__ = ["Decoder"]
