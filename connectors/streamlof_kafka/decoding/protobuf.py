"""Protobuf values, read without generated classes."""

import base64
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from datetime import UTC, date
from decimal import Decimal
from pathlib import Path
from typing import Any

# Puts the files that schemas import without a reference, Google's and Confluent's, into the default pool.
import confluent_kafka.schema_registry.protobuf  # noqa: F401
from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError

from .connect import unscaled
from .registry import Schema

_MAIN = "streamlof-value.proto"
_WRAPPED = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
_ONE_VALUE: dict[str, Callable[[Any], Any]] = {
    "google.protobuf.Timestamp": lambda moment: moment.ToDatetime(UTC),
    "google.protobuf.Duration": lambda span: span.seconds + span.nanos / 1e9,
    "google.protobuf.Struct": json_format.MessageToDict,
    "google.protobuf.Value": json_format.MessageToDict,
    "google.type.Date": lambda day: date(day.year or 1, day.month or 1, day.day or 1),
    "google.type.Decimal": lambda number: Decimal(number.value or 0),
    "google.type.Money": lambda money: {
        "currency_code": money.currency_code,
        "amount": money.units + Decimal(money.nanos).scaleb(-9),
    },
    "confluent.type.Decimal": lambda number: unscaled(number.value, number.scale),
    **{f"google.protobuf.{kind}Value": lambda wrapper: wrapper.value for kind in _WRAPPED},
}


def protobuf_reader(schema: Schema) -> Callable[[bytes], Any]:
    """Reads the indexes that choose one of the file's messages, and then that message."""
    files: dict[str, FileDescriptorProto] = {}
    for name, text in (*schema.imports.items(), (_MAIN, schema.text)):
        files[name] = _descriptor(name, text, files)
    pool = descriptor_pool.DescriptorPool()
    for file in _with_imports([_MAIN], files).values():
        pool.Add(file)
    classes: dict[tuple[int, ...], Any] = {}

    def class_at(indexes: tuple[int, ...]) -> Any:
        names, level = [files[_MAIN].package], files[_MAIN].message_type
        for index in indexes:
            names, level = [*names, level[index].name], level[index].nested_type
        return message_factory.GetMessageClass(pool.FindMessageTypeByName(".".join(filter(None, names))))

    def read(payload: bytes) -> Any:
        try:
            indexes, start = _message_indexes(payload)
            if indexes not in classes:
                classes[indexes] = class_at(indexes)
            return _plain(classes[indexes].FromString(payload[start:]))
        except (DecodeError, LookupError, ArithmeticError, ValueError) as error:
            raise ValueError(f"the value does not fit its Protobuf schema: {type(error).__name__}") from None

    return read


def _message_indexes(payload: bytes) -> tuple[tuple[int, ...], int]:
    """A count and so many indexes, as zigzag varints. A count of 0 stands for the first message."""
    numbers: list[int] = []
    number = shift = 0
    for position, byte in enumerate(payload[:256], start=1):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            numbers.append(number >> 1)
            number = shift = 0
            if len(numbers) > numbers[0]:
                return tuple(numbers[1:]) or (0,), position
    raise ValueError


def _plain(message: Any) -> Any:
    """Unlike in Protobuf's JSON, a zero is a value and a 64-bit integer is a number."""
    if convert := _ONE_VALUE.get(message.DESCRIPTOR.full_name):
        return convert(message)
    row: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            inner = field.message_type.fields_by_name["value"]
            row[field.name] = {str(key): _value(inner, value[key]) for key in sorted(value)}
        elif field.is_repeated:
            row[field.name] = [_value(field, item) for item in value]
        elif field.has_presence and not field.has_default_value and not message.HasField(field.name):
            row[field.name] = None
        else:
            row[field.name] = _value(field, value)
    return row


def _value(field: Any, value: Any) -> Any:
    if field.enum_type:
        known = field.enum_type.values_by_number.get(value)
        return known.name if known else f"UNKNOWN_{value}"
    return _plain(value) if field.message_type else value


def _descriptor(name: str, text: str, files: dict[str, FileDescriptorProto]) -> FileDescriptorProto:
    """Confluent's registry gives a descriptor in base64, and others give the source."""
    try:
        file = FileDescriptorProto.FromString(base64.b64decode(text, validate=True))
    except ValueError:
        file = _compile(text, files)
    file.name = name
    return file


def _compile(source: str, files: dict[str, FileDescriptorProto]) -> FileDescriptorProto:
    imports = _with_imports(re.findall(r"""\bimport\s+(?:\w+\s+)?["'](.+?)["']""", source), files)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, _MAIN).write_text(source, encoding="utf-8")
        Path(folder, "in").write_bytes(FileDescriptorSet(file=imports.values()).SerializeToString())
        command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--descriptor_set_in=in", "-oout", _MAIN]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise ValueError(done.stderr.strip()[:500])
        return FileDescriptorSet.FromString(Path(folder, "out").read_bytes()).file[0]


def _with_imports(
    names: Iterable[str], files: dict[str, FileDescriptorProto]
) -> dict[str, FileDescriptorProto]:
    """These files, each after all that it imports. One that is not to be had is left for its user to miss."""
    found: dict[str, FileDescriptorProto] = {}
    for name in names:
        try:
            file = files.get(name) or FileDescriptorProto.FromString(
                descriptor_pool.Default().FindFileByName(name).serialized_pb
            )
        except KeyError:
            continue
        found |= _with_imports(file.dependency, files) | {name: file}
    return found
