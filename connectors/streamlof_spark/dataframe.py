"""The query plan: rows are grouped by key, go to that key's model, and come back with a detection."""

import dataclasses
import difflib
import math
import warnings
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from pyspark.sql import DataFrame, types
from pyspark.sql import functions as F
from pyspark.sql.streaming.state import GroupStateTimeout

import streamlof
from streamlof.detectors.keyed import KeyedDetector

from . import clock, rows
from .results import Results
from .scorer import OUTPUT_SCHEMA, STATE_SCHEMA, KeyScorer

_TIMESTAMPS = (types.TimestampType, types.TimestampNTZType)


def detect(
    frame: DataFrame,
    detector: Any,
    key: str | Sequence[str],
    order_by: str | Sequence[str],
    *,
    idle_timeout: float | timedelta | None = None,
    lateness: float | timedelta = 60.0,
    wall_clock: bool = False,
    cache_mb: float = 256,
    output: str = "detection",
) -> DataFrame:
    """The rows of `frame`, with a struct column `output` that holds each row's detection.

    Each value of the columns `key` has its own clone of `detector`, which sees that key's rows in the order
    of `order_by`. Ordering columns are not features unless the detector's fields name them. A row that cannot
    be scored has a null score and its reason in `error`.

    With a `Monitor`, the struct also has `notices`. A silence comes in an extra row, whose other columns are
    null, once the stream's event time is `lateness` past the key's deadline. With `wall_clock`, that time
    moves on even when no row comes at all.

    In a streaming query, a key with no row for `idle_timeout` loses its model. Durations are in seconds.
    Each Python worker keeps up to `cache_mb` of models between micro-batches, which changes no result.
    """
    keys, ordering = ([names] if isinstance(names, str) else list(names) for names in (key, order_by))
    _check_columns(frame, keys, ordering, output)
    idle, lateness = None if idle_timeout is None else _seconds(idle_timeout), _seconds(lateness)
    if idle is not None and not (frame.isStreaming and 0 < idle < math.inf):
        raise ValueError(
            "idle_timeout must be more than 0 seconds, and applies only to a streaming DataFrame"
        )
    if not 0 <= lateness < math.inf:
        raise ValueError(f"lateness must be 0 seconds or more, not {lateness!r}")
    watched = isinstance(detector, streamlof.Monitor)
    bare = detector.detector if watched else detector
    if isinstance(bare, KeyedDetector):
        raise TypeError("pass the detector itself, not a PerKey or Entities: Spark keeps one for each key")
    fields = _fields(frame, bare, keys, ordering, watched)
    template = streamlof.PerKey(bare.clone({"fields": fields}), keys, fallback=False)
    time = str(fields.time) if watched and fields.time is not None else None
    if wall_clock and (time is None or not frame.isStreaming or clock.has_watermark(frame)):
        raise ValueError("wall_clock needs a Monitor with event time, and a stream that has no watermark yet")
    scorer = KeyScorer(
        detector.clone({"detector": template}) if watched else template,
        Results(watched),
        rows.reader_of(frame.schema),
        ordering,
        idle,
        has_clock=time is not None,
        cache_bytes=cache_mb * 2**20,
    )

    groups = _routed(frame, keys, time, lateness, wall_clock).groupBy("key")
    if frame.isStreaming:
        timeout = GroupStateTimeout.ProcessingTimeTimeout if idle else GroupStateTimeout.NoTimeout
        timeout = GroupStateTimeout.EventTimeTimeout if scorer.has_clock else timeout
        scored = groups.applyInPandasWithState(
            scorer.score_stream, OUTPUT_SCHEMA, STATE_SCHEMA, "append", timeout
        )
    else:
        scored = groups.applyInPandas(scorer.batch_function(), OUTPUT_SCHEMA)
    parsed = scored.select(
        rows.from_text("row", frame.schema).alias("row"),
        F.from_json("detection", scorer.results.schema).alias("detection"),
    )
    parsed = _counted(parsed) if frame.isStreaming else parsed
    return parsed.select("row.*", F.col("detection").alias(output))


def _seconds(duration: float | timedelta) -> float:
    return duration.total_seconds() if isinstance(duration, timedelta) else duration


def _check_columns(frame: DataFrame, keys: list[str], ordering: list[str], output: str) -> None:
    for argument, names in ("key", keys), ("order_by", ordering):
        if not names:
            raise ValueError(f"{argument} must name a column")
    for name in (*keys, *ordering):
        if frame.columns.count(name) != 1:
            raise ValueError(f"{name!r} must name exactly one of the columns {frame.columns}")
        if not isinstance(frame.schema[name].dataType, types.AtomicType):
            raise ValueError(f"the column {name!r} must hold plain values: numbers, text or times")
    if output.lower() in map(str.lower, frame.columns):
        raise ValueError(f"there is already a column {output!r}: give the result another name with output=")


def _fields(
    frame: DataFrame, detector: Any, keys: list[str], ordering: list[str], watched: bool
) -> "streamlof.Fields":
    fields = detector.fields or streamlof.Fields()
    needs_time = fields.gap or detector.window_duration is not None
    is_ordered_by_time = isinstance(frame.schema[ordering[0]].dataType, _TIMESTAMPS)
    if fields.time is None and is_ordered_by_time and (needs_time or watched):
        fields = dataclasses.replace(fields, time=ordering[0])
    elif fields.time is None and needs_time:
        raise ValueError("the detector needs event time: order by a timestamp, or set Fields(time=...)")
    _warn_of_absent(frame, fields.wanted())
    named = {*keys, fields.time, *fields.ignore, *fields.wanted()}
    ignore = (*fields.ignore, *(name for name in ordering if name not in named))
    return dataclasses.replace(fields, ignore=ignore, skip_counters=True)


def _warn_of_absent(frame: DataFrame, features: list[str]) -> None:
    """The library's own warning would go to an executor's log, for each key."""
    leaves = rows.leaves(frame.schema)
    maps = tuple(f"{name}." for name, (_, kind) in leaves.items() if isinstance(kind, types.MapType))
    for name in features:
        if name not in leaves and not name.startswith(maps):
            hint = "".join(
                f"; did you mean {close!r}?" for close in difflib.get_close_matches(name, leaves, 1)
            )
            warnings.warn(f"the feature {name!r} is not a column{hint}", stacklevel=4)


def _routed(
    frame: DataFrame, keys: list[str], time: str | None, lateness: float, wall_clock: bool
) -> DataFrame:
    """Each row as text beside its key and, given the name of its time, the stream's clock."""
    columns = rows.group_of(frame, keys).alias("key"), rows.as_text(frame).alias("row")
    if time is None:
        return frame.select(*columns)
    if frame.isStreaming and clock.has_watermark(frame):  # Spark allows no second one
        return clock.never_late(frame.select(*columns))
    leaves = rows.leaves(frame.schema)
    if time not in leaves:
        raise ValueError(f"the time field {time!r} must be one of the columns {list(leaves)}")
    seconds = rows.seconds_of(leaves[time][0])
    if frame.isStreaming:
        timed = frame.select(*columns, clock.believed(clock.in_step(seconds)).alias("clock"))
        return clock.never_late(clock.with_watermark(timed, lateness, wall_clock))
    return clock.with_end(frame.select(*columns, clock.believed(seconds).alias("clock")), lateness)


def _counted(parsed: DataFrame) -> DataFrame:
    """With counts in its progress reports, so that a query that judges nothing does not look healthy."""
    found, is_row = F.col("detection"), F.col("row").isNotNull()
    kinds = {
        "rows": is_row,
        "outliers": found["is_outlier"],
        "bad": found["error"].isNotNull(),
        "blank": found["blank"],
        "warming_up": is_row & found["error"].isNull() & ~found["blank"] & ~found["ready"],
    }
    return parsed.observe("streamlof", *(F.count_if(holds).alias(name) for name, holds in kinds.items()))
