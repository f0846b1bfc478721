"""A batch in any form as Arrow columns of numbers, text or times. What cannot be read is null."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamlof.fields.nesting import DEEPEST
from streamlof.fields.tables import collect
from streamlof.fields.values import (
    CARRIED,
    UNREADABLE,
    infer_role,
    is_missing,
    looks_numeric,
    to_key,
    to_number,
    to_phase,
    to_seconds,
    to_text,
)

Column: TypeAlias = pa.Array | list[Any]  # a list if its values are of several types
_FIRST_VALUES = 20


def named_columns(X: Any, features: Iterable[Any] | None = None) -> dict[str, Column]:
    """The columns of anything that `detect_many` takes. `features` may name an array's columns."""
    X = collect(X)
    columns: dict[Any, Any] = {}
    if isinstance(X, nw.DataFrame):
        columns = {series.name: series for series in X.iter_columns()}
    elif isinstance(X, np.ndarray):
        names = list(features or ())
        numbered = all(str(name).isdecimal() for name in names)
        columns = dict(zip(range(X.shape[1]) if numbered else names, X.T, strict=True))
    else:
        columns = _transposed(X, "")
    own = {
        printable(name): as_column(it) for name, it in columns.items() if name not in (CARRIED, UNREADABLE)
    }
    return dict(_flattened(own, 1))


def printable(name: Any) -> str:
    """Text without half a surrogate pair, which a file's name or a JSON escape can bring."""
    return str(name).encode(errors="replace").decode()


def as_column(values: Any) -> Column:
    if isinstance(values, list) and any(issubclass(it, Mapping | list) for it in set(map(type, values))):
        return values
    values = nw.from_native(values, series_only=True, pass_through=True)
    try:
        column = values.to_arrow() if isinstance(values, nw.Series) else pa.array(values)
        if isinstance(column, pa.ChunkedArray):
            column = column.combine_chunks()
        return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        return list(values)


def _transposed(rows: Sequence[Any], prefix: str) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for index, row in enumerate(rows):
        for name, value in row.items() if isinstance(row, Mapping) else ():
            if (column := columns.get(name := f"{prefix}{name}")) is None:
                column = columns[name] = [None] * len(rows)
            column[index] = value
    return columns


def _flattened(columns: dict[str, Column], depth: int) -> Iterator[tuple[str, Column]]:
    """Nested objects get dotted names, as they do in a model."""
    for name, column in columns.items():
        if isinstance(column, pa.StructArray):
            inner = {
                f"{name}.{it.name}": values for it, values in zip(column.type, column.flatten(), strict=True)
            }
        elif isinstance(column, list) and any(isinstance(value, Mapping) for value in column):
            inner = {printable(path): as_column(it) for path, it in _transposed(column, f"{name}.").items()}
        else:
            yield name, column
            continue
        if depth < DEEPEST:
            yield from _flattened(inner, depth + 1)


def _each(read: Callable[[Any], Any], column: Column, kind: pa.DataType) -> pa.Array:
    def attempt(value: Any) -> Any:
        try:
            return read(value)
        except ValueError:
            return None

    if isinstance(column, list):
        return pa.array(list(map(attempt, column)), kind, from_pandas=True)
    try:
        coded = column.dictionary_encode()
    except pa.ArrowNotImplementedError:
        return _each(read, column.to_pylist(), kind)
    return _each(read, coded.dictionary.to_pylist(), kind).take(coded.indices)


def holds_numbers(column: Column) -> bool:
    """Whether a float64 holds each value exactly, which it does not for a long id."""
    if isinstance(column, list):
        return False
    if pa.types.is_integer(column.type):
        return all(abs(end.as_py() or 0) <= 2**53 for end in pc.min_max(column).values())
    return bool(pa.types.is_floating(column.type))


def numbers(column: Column) -> pa.Array:
    if holds_numbers(column):
        values = pc.cast(column, pa.float64())
        return pc.if_else(pc.is_finite(values), values, None)
    return _each(to_number, column, pa.float64())


def phases(column: Column, period: float) -> pa.Array:
    """How far into its period each value of a cyclic field is."""
    return _each(lambda value: round(to_phase(value) % period, 6), column, pa.float64())


def texts(column: Column) -> pa.Array:
    return _each(lambda value: None if is_missing(value) else to_text(value), column, pa.string())


def keys(column: Column) -> pa.Array:
    return _each(to_key, column, pa.string())


def seconds(column: Column) -> np.ndarray:
    """Epoch seconds, or NaN."""
    if not isinstance(column, list) and pa.types.is_timestamp(column.type):
        micros = column.cast(pa.timestamp("us", column.type.tz), safe=False).cast(pa.int64())
        return micros.to_numpy(zero_copy_only=False) / 1e6
    return _each(to_seconds, column, pa.float64()).to_numpy(zero_copy_only=False)


def first_values(column: Column) -> list[Any]:
    if isinstance(column, list):
        return [value for value in column if not is_missing(value)][:_FIRST_VALUES]
    return first_values(column.drop_null()[:_FIRST_VALUES].to_pylist())


def guess_role(name: str, column: Column) -> str | None:
    """What most of a column's first values look like."""
    roles = [infer_role(name, value) for value in first_values(column)]
    return max(roles, key=roles.count, default=None)


def zone_of(times: Column) -> str | None:
    """The zone that a column's first time is written in; None if it names none."""
    if not isinstance(times, list) and pa.types.is_timestamp(times.type):
        return times.type.tz or None
    first = next(iter(first_values(times)), None)
    if looks_numeric(first):
        return "UTC"
    try:
        offset = datetime.fromisoformat(str(first).strip()).strftime("%z")
    except ValueError:
        return None
    return "UTC" if offset == "+0000" else f"{offset[:3]}:{offset[3:5]}" if offset else None


def wall_clock(times: Any, zone: str | None) -> np.ndarray:
    """Epoch seconds, moved so that they read in UTC as they do in the zone."""
    micros = pa.array(np.round(np.asarray(times, float) * 1e6), from_pandas=True).cast(pa.int64(), safe=False)
    return seconds(pc.local_timestamp(micros.cast(pa.timestamp("us", zone))))
