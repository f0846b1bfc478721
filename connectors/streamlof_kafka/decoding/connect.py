"""Kafka Connect's decimals and times, which its JSON spells as base64 and as plain integers."""

import base64
import itertools
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

Path = tuple[str, ...]
Conversions = list[tuple[Path, Callable[[Any], Any]]]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DEEPEST = 16
_MOST_VISITS = 200_000  # references can make a short schema stand for a vast one
_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"
_MICROSECONDS_IN_A_UNIT = {
    "org.apache.kafka.connect.data.Date": 86_400_000_000,
    "org.apache.kafka.connect.data.Timestamp": 1000,
    "io.debezium.time.Date": 86_400_000_000,
    "io.debezium.time.Timestamp": 1000,
    "io.debezium.time.MicroTimestamp": 1,
    "io.debezium.time.NanoTimestamp": 0.001,
}


def unscaled(value: bytes | str, scale: int) -> Decimal:
    """The decimal whose digits are this big-endian, two's complement integer, or its base64."""
    digits = base64.b64decode(value, validate=True) if isinstance(value, str) else value
    if len(digits) > 512:
        raise ValueError("too many digits")
    return Decimal(f"{int.from_bytes(digits, signed=True)}e{-scale}")


def decimal_of_scale(scale: int) -> Callable[[Any], Any]:
    return lambda value: unscaled(value, scale) if isinstance(value, str | bytes) else value


def conversions_in(schema: Any, imports: Mapping[str, Any] | None = None) -> Conversions:
    """What to convert in values of this schema: Connect's own, or Avro or JSON Schema made from one."""
    named: dict[str, Any] = dict(imports or {})
    visits = itertools.count()

    def walk(node: Any, path: Path, above: tuple[int, ...]) -> Iterator[tuple[Path, Callable[[Any], Any]]]:
        if isinstance(node, str):
            node = named.get(node) or named.get(node.rpartition(".")[2])
        if not isinstance(node, list | dict) or len(path) > _DEEPEST or id(node) in above:
            return
        if next(visits) > _MOST_VISITS:
            raise ValueError(f"the schema has over {_MOST_VISITS} parts")
        above = (*above, id(node))
        if isinstance(node, list):
            for branch in node:
                yield from walk(branch, path, above)
            return
        if node.get("type") == "record":
            named[node["name"].rpartition(".")[2]] = node
        if convert := _conversion(node):
            yield path, convert
            return
        for branches in (node.get("oneOf"), node.get("anyOf"), _target(node.get("$ref"), schema, named)):
            yield from walk(branches, path, above)
        for name, inner in (node.get("properties") or {}).items():
            yield from walk(inner, (*path, name), above)
        for field in node.get("fields") or ():
            name, inner = (field["field"], field) if "field" in field else (field["name"], field["type"])
            yield from walk(inner, (*path, name), above)

    return list(dict(walk(schema, (), ())).items())


def _target(reference: Any, root: Any, named: Mapping[str, Any]) -> Any:
    if not isinstance(reference, str):
        return None
    file, _, pointer = reference.partition("#")
    node = named.get(file) if file else root
    for step in filter(None, pointer.split("/")):
        node = node.get(step) if isinstance(node, dict) else None
    return node


def _conversion(node: dict[str, Any]) -> Callable[[Any], Any] | None:
    name = node.get("connect.name") or node.get("title") or node.get("name")
    if name == _DECIMAL:
        parameters = node.get("connect.parameters") or node.get("parameters") or {}
        return decimal_of_scale(int(parameters.get("scale", 0)))
    if name == _VARIABLE_DECIMAL:
        return variable_decimal
    if unit := _MICROSECONDS_IN_A_UNIT.get(str(name)):
        return lambda count: _moment(count, unit)
    return None


def variable_decimal(value: Any) -> Any:
    """Debezium's form for a column without a fixed scale. Any other value is returned as it is."""
    if isinstance(value, dict) and value.keys() == {"scale", "value"} and type(value["scale"]) is int:
        return decimal_of_scale(value["scale"])(value["value"])
    return value


def _moment(count: Any, unit: float) -> Any:
    try:
        return _EPOCH + timedelta(microseconds=count * unit) if type(count) is int else count
    except OverflowError:  # PostgreSQL's infinity
        return None


def convert(row: Any, conversions: Conversions) -> None:
    for path, conversion in conversions:
        holder = row
        for name in path[:-1]:
            holder = holder.get(name) if isinstance(holder, dict) else None
        if path and isinstance(holder, dict) and holder.get(path[-1]) is not None:
            try:
                holder[path[-1]] = conversion(holder[path[-1]])
            except (ValueError, ArithmeticError):
                raise ValueError(f"field {'.'.join(path)!r}: it is not a decimal in base64") from None
