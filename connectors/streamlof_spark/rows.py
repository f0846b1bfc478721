"""Rows travel to Python as JSON text, and are read there as the library would read the values themselves.

Spark's stateful API passes rows through pandas, which would round a large integer beside a null and shift
a timestamp in the hour when clocks go back. Text passes unchanged, and costs less for each key.
"""

import base64
import re
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import msgspec
import pandas as pd
from pyspark.sql import Column, DataFrame, types
from pyspark.sql import functions as F

from streamlof.fields.values import to_key, to_seconds

Reader = Callable[[Any], Any]

_JSON_OPTIONS = {
    "timeZone": "UTC",
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
    "ignoreNullFields": "false",
}
_INTERVAL = re.compile(r"INTERVAL '(-?)(\d+) (\d+):(\d+):([\d.]+)' DAY TO SECOND")


def column(name: str) -> Column:
    return F.col("`" + name.replace("`", "``") + "`")


def leaves(schema: types.StructType, parent: Column | None = None) -> dict[str, tuple[Column, Any]]:
    """Every column, and every field of a struct, with its type, by its dotted name."""
    found: dict[str, tuple[Column, Any]] = {}
    for field in schema.fields:
        own = column(field.name) if parent is None else parent.getField(field.name)
        found[field.name] = own, field.dataType
        if isinstance(field.dataType, types.StructType):
            found |= {f"{field.name}.{name}": leaf for name, leaf in leaves(field.dataType, own).items()}
    return found


def _carried(kind: Any) -> Any:
    """The nearest type whose values JSON carries exactly: a float would be printed as another double."""
    if isinstance(kind, types.StructType):
        return types.StructType([types.StructField(f.name, _carried(f.dataType)) for f in kind.fields])
    if isinstance(kind, types.ArrayType):
        return types.ArrayType(_carried(kind.elementType))
    if isinstance(kind, types.MapType):
        return types.MapType(types.StringType(), _carried(kind.valueType))
    if isinstance(kind, types.DayTimeIntervalType):
        return types.DayTimeIntervalType()
    return types.DoubleType() if isinstance(kind, types.FloatType) else kind


def as_text(frame: DataFrame) -> Column:
    return F.to_json(F.struct(*map(column, frame.columns)).cast(_carried(frame.schema)), _JSON_OPTIONS)


def from_text(text: str, schema: types.StructType) -> Column:
    return F.from_json(text, _carried(schema), _JSON_OPTIONS).cast(schema.toNullable())


def _duration(text: str) -> timedelta:
    sign, *parts = _INTERVAL.findall(text)[0]
    days, hours, minutes, seconds = map(float, parts)
    return timedelta(days, seconds, hours=hours, minutes=minutes) * (-1 if sign else 1)


def reader_of(kind: Any) -> Reader | None:
    """What gives back a value that JSON spells as text; None if the type needs nothing."""
    if isinstance(kind, types.StructType):
        readers = [(field.name, read) for field in kind.fields if (read := reader_of(field.dataType))]
        return (
            (lambda row: row | {n: r(row[n]) for n, r in readers if row[n] is not None}) if readers else None
        )
    if isinstance(kind, types.MapType) and (inner := reader_of(kind.valueType)):
        return lambda row: {name: None if value is None else inner(value) for name, value in row.items()}
    plain: dict[type, Reader] = {
        types.DoubleType: float,  # NaN and the infinities
        types.FloatType: float,
        types.BinaryType: base64.b64decode,
        types.DayTimeIntervalType: _duration,
    }
    return plain.get(type(kind))


def _read_by_library(texts: Column, read: Reader, returns: types.DataType) -> Column:
    """Null where the library would refuse the value."""

    def read_or_null(text: str) -> Any:
        try:
            return read(text)
        except ValueError:
            return None

    def read_all(batch: pd.Series) -> pd.Series:
        known = {text: read_or_null(text) for text in batch.dropna().unique().tolist()}
        return pd.Series([known.get(text) for text in batch.tolist()], dtype=object)

    return F.pandas_udf(read_all, returns)(texts)  # type: ignore[call-overload]


def group_of(frame: DataFrame, keys: Sequence[str]) -> Column:
    """Text that is the same for rows of one key, or null. Checkpoints are filed by it."""
    parts = [
        _read_by_library(column(name).cast("string"), to_key, types.StringType())
        if isinstance(frame.schema[name].dataType, types.StringType)
        else column(name).cast("string")
        for name in keys
    ]
    if len(parts) == 1:
        return parts[0]
    return F.when(F.size(F.array_compact(F.array(*parts))) == len(parts), F.to_json(F.array(*parts)))


def seconds_of(time: Column) -> Column:
    """Event time in epoch seconds, or null."""
    texts = F.to_json(F.array(time), _JSON_OPTIONS)
    return _read_by_library(texts, lambda text: to_seconds(*msgspec.json.decode(text)), types.DoubleType())
