"""The query plan: rows go to their key's model as JSON text, and come back with a detection.

Spark's stateful API passes rows through pandas, which would round a large integer beside a null and shift
a timestamp in the hour when clocks go back. Text passes unchanged, and costs less for each key.
"""

import dataclasses
import math
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from pyspark.sql import Column, DataFrame, types
from pyspark.sql import functions as F
from pyspark.sql.streaming.state import GroupStateTimeout

import streamlof

from .scorer import DETECTION_SCHEMA, OUTPUT_SCHEMA, STATE_SCHEMA, KeyScorer

_JSON_OPTIONS = {
    "timeZone": "UTC",
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
    "ignoreNullFields": "false",
}
_TIMESTAMPS = (types.TimestampType, types.TimestampNTZType)


def detect(
    frame: DataFrame,
    detector: Any,
    key: str,
    order_by: str | Sequence[str],
    *,
    idle_timeout: float | timedelta | None = None,
    output: str = "detection",
) -> DataFrame:
    """The rows of `frame`, with a struct column `output` that holds each row's detection.

    Each value of the column `key` has its own clone of `detector`, which sees that key's rows in the order
    of `order_by`. Ordering columns are not features unless the detector's fields name them. A row that cannot
    be scored has a null score and its reason in `error`.

    In a streaming query, a key with no row for `idle_timeout` (seconds, by the wall clock) loses its model.
    """
    ordering = [order_by] if isinstance(order_by, str) else list(order_by)
    _check_columns(frame, key, ordering, output)
    if isinstance(idle_timeout, timedelta):
        idle_timeout = idle_timeout.total_seconds()
    if idle_timeout is not None and not (frame.isStreaming and idle_timeout > 0):
        raise ValueError(
            "idle_timeout must be more than 0 seconds, and applies only to a streaming DataFrame"
        )
    idle_ms = None if idle_timeout is None else math.ceil(idle_timeout * 1000)
    carried = _for_json(frame.schema)
    floating = [name for name in ordering if isinstance(carried[name].dataType, types.DoubleType)]
    scorer = KeyScorer(_template(frame, detector, key, ordering), ordering, floating, idle_ms)

    groups = frame.select(
        _column(key).cast("string").alias("key"),
        F.to_json(F.struct(*map(_column, frame.columns)).cast(carried), _JSON_OPTIONS).alias("row"),
    ).groupBy("key")
    if frame.isStreaming:
        # An event-time timeout needs a watermark, and Spark would then drop late rows without a word.
        timeout = GroupStateTimeout.ProcessingTimeTimeout if idle_ms else GroupStateTimeout.NoTimeout
        scored = groups.applyInPandasWithState(
            scorer.score_stream, OUTPUT_SCHEMA, STATE_SCHEMA, "append", timeout
        )
    else:
        scored = groups.applyInPandas(scorer.batch_function(), OUTPUT_SCHEMA)
    parsed = scored.select(
        F.from_json("row", carried, _JSON_OPTIONS).cast(frame.schema.toNullable()).alias("row"),
        F.from_json("detection", DETECTION_SCHEMA).alias("detection"),
    )
    return parsed.select("row.*", F.col("detection").alias(output))


def _check_columns(frame: DataFrame, key: str, ordering: list[str], output: str) -> None:
    if not ordering:
        raise ValueError("order_by must name a column")
    for name in (key, *ordering):
        if frame.columns.count(name) != 1:
            raise ValueError(f"{name!r} must name exactly one of the columns {frame.columns}")
        if not isinstance(frame.schema[name].dataType, types.AtomicType):
            raise ValueError(f"the column {name!r} must hold plain values: numbers, text or times")
    if output.lower() in map(str.lower, frame.columns):
        raise ValueError(f"there is already a column {output!r}: give the result another name with output=")


def _template(frame: DataFrame, detector: Any, key: str, ordering: list[str]) -> "streamlof.PerKey":
    if isinstance(detector, streamlof.PerKey):
        raise TypeError("pass the detector itself, not a PerKey: Spark keeps one for each key")
    fields = detector.fields or streamlof.Fields()
    needs_time = fields.gap or detector.window_duration is not None
    if needs_time and fields.time is None:
        if not isinstance(frame.schema[ordering[0]].dataType, _TIMESTAMPS):
            raise ValueError("the detector needs event time: order by a timestamp, or set Fields(time=...)")
        fields = dataclasses.replace(fields, time=ordering[0])
    named = {key, fields.time, *(fields.features or ()), *fields.ignore}
    named |= {*fields.numeric, *fields.categorical, *fields.log, *fields.cyclic}
    fields = dataclasses.replace(fields, ignore=(*fields.ignore, *(n for n in ordering if n not in named)))
    return streamlof.PerKey(detector.clone({"fields": fields}), key, fallback=False)


def _for_json(kind: Any) -> Any:
    """The nearest type whose values JSON carries exactly: a float would be printed as another double."""
    if isinstance(kind, types.StructType):
        return types.StructType([types.StructField(f.name, _for_json(f.dataType)) for f in kind.fields])
    if isinstance(kind, types.ArrayType):
        return types.ArrayType(_for_json(kind.elementType))
    if isinstance(kind, types.MapType):
        return types.MapType(types.StringType(), _for_json(kind.valueType))
    return types.DoubleType() if isinstance(kind, types.FloatType) else kind


def _column(name: str) -> Column:
    return F.col("`" + name.replace("`", "``") + "`")
