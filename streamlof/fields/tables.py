"""The forms that a batch may come in, brought down to two: columns, or a list of rows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np

from streamlof.fields.schema import GAP, Schema

# Numbers and times are NumPy arrays. Any other column is a list, which is read value by value.
Column = np.ndarray | list[Any]
Columns = dict[Any, Column]


def _from_series(series: nw.Series[Any]) -> Column:
    kind = series.dtype
    if kind.is_float():
        return np.asarray(series.to_numpy(), np.float64)  # a null comes as NaN
    if series.null_count() == 0 and (kind.is_integer() or kind == nw.Boolean):
        return _from_array(series.to_numpy())
    if series.null_count() == 0 and kind == nw.Datetime:
        return series.dt.timestamp("us").to_numpy().astype("datetime64[us]")
    return series.to_list()


def _from_array(array: np.ndarray) -> Column:
    if isinstance(array, np.ma.MaskedArray):
        return array.tolist()
    if array.dtype.kind == "m":
        return list(array)  # `tolist` would give bare nanoseconds
    return array if array.dtype.kind in "fiubM" else array.tolist()


def _name_array_columns(X: np.ndarray, schema: Schema) -> Columns:
    if X.ndim != 2:
        raise ValueError(f"X must have 2 dimensions, rows and features, not shape {X.shape}")
    names: Sequence[Any] = range(X.shape[1])
    named = tuple(schema.settings.features or ())
    known = [name for name in schema.names() if name != GAP]
    if not all(str(name).isdecimal() for name in named):
        names, width = named, len(named)
    elif all(name.isdecimal() for name in known):
        width = max(schema.array_width, 1 + max(map(int, known), default=-1)) or X.shape[1]
    else:
        raise ValueError(
            "the model has learnt named fields, so an array's columns could be any of them; "
            "pass a data frame, or name the columns in Fields(features=...)"
        )
    if X.shape[1] != width or width == 0:
        raise ValueError(f"X has shape {X.shape}, but rows must have {width or 'at least 1'} columns")
    return {name: _from_array(X[:, j]) for j, name in enumerate(names)}


def collect(X: Any) -> nw.DataFrame[Any] | np.ndarray | list[Any]:
    """X as a data frame, an array or a list of mappings. Rows that are sequences make an array."""
    if isinstance(X, np.ndarray):
        return X.view(np.ndarray) if isinstance(X, np.matrix) else X
    if not isinstance(X, list | tuple):
        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.DataFrame | nw.LazyFrame):
            return frame.collect() if isinstance(frame, nw.LazyFrame) else frame
        if type(X).__name__ == "RecordBatch":
            return nw.from_arrow(X, backend="pyarrow")
        if isinstance(X, Mapping | str | bytes) or not isinstance(X, Iterable):
            raise ValueError(f"X must be a 2-D array, a data frame or mappings, not {type(X).__name__}")
    rows = list(X)
    if not rows or not all(isinstance(row, list | tuple | np.ndarray) for row in rows):
        return rows
    if len({len(row) for row in rows}) > 1:
        raise ValueError("X has rows of different lengths")
    return np.array(rows, dtype=object)


def as_table(X: nw.DataFrame[Any] | np.ndarray | list[Any], schema: Schema) -> Columns | list[Any]:
    """What `collect` gave, as columns or as rows."""
    if isinstance(X, nw.DataFrame):
        return {series.name: _from_series(series) for series in X.iter_columns()}
    return _name_array_columns(X, schema) if isinstance(X, np.ndarray) else X


def row_at(columns: Columns, index: int) -> dict[Any, Any]:
    return {
        name: column[index] if isinstance(column, list) or column.dtype.kind == "M" else column[index].item()
        for name, column in columns.items()
    }


def as_times(t: Any, count: int) -> Column | None:
    """One time for each row, from that or from one time for all."""
    if t is None:
        return None
    series = nw.from_native(t, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        times = _from_series(series)
    elif isinstance(t, np.ndarray) or hasattr(t, "__arrow_c_array__"):
        times = _from_array(np.full(count, t) if np.ndim(t) == 0 else np.asanyarray(t).reshape(-1))
    else:
        times = list(t) if isinstance(t, Iterable) and not isinstance(t, str) else [t] * count
    if len(times) != count:
        raise ValueError(f"t has {len(times)} times for {count} rows")
    return times
