"""The event time of the stream as a whole, by which a key that has stopped is found to be silent."""

import pandas as pd
from pyspark.sql import Column, DataFrame, types
from pyspark.sql import functions as F

from streamlof.engine.clock import ROWS_TO_CONFIRM

_WATERMARK = "spark.watermarkDelayMs"  # in the metadata of a stream's event-time column
_NEVER_LATE = 1 << 62  # in microseconds; a timestamp would cost pandas a conversion for each key
_FAR_SPREADS, _FAR_SECONDS = 10, 3600.0


def has_watermark(frame: DataFrame) -> bool:
    return any(_WATERMARK in field.metadata for field in frame.schema.fields)


def believed(seconds: Column) -> Column:
    """A time in the future is a wrong clock's, and must not make every other key silent."""
    return F.when(seconds.between(0, F.current_timestamp().cast("double")), seconds)


def _in_step(seconds: pd.Series) -> pd.Series:
    seconds = seconds.astype(float)
    early, late = seconds.quantile([0.25, 0.75], interpolation="lower")
    return seconds.where(seconds <= late + max(_FAR_SPREADS * (late - early), _FAR_SECONDS))


def in_step(seconds: Column) -> Column:
    """Without the times that are far ahead of the rows read with them: a watermark never goes back."""
    return F.pandas_udf(_in_step, types.DoubleType())(seconds)  # type: ignore[call-overload]


def with_end(rows: DataFrame, lateness: float) -> DataFrame:
    """A batch whose `clock` is, in every row, the time that the whole batch has reached."""
    latest = rows.select("clock").orderBy(F.desc("clock")).limit(ROWS_TO_CONFIRM)
    return rows.drop("clock").crossJoin(latest.agg((F.min("clock") - lateness).alias("clock")))


def with_watermark(rows: DataFrame, lateness: float, wall_clock: bool) -> DataFrame:
    """A stream whose watermark follows its `clock`."""
    rows = rows.withColumn("clock", F.timestamp_seconds("clock"))
    if wall_clock:
        beats = rows.sparkSession.readStream.format("rate").option("numPartitions", 1).load()
        rows = rows.unionByName(beats.select(F.col("timestamp").alias("clock")), allowMissingColumns=True)
    rows = rows.withWatermark("clock", f"{round(lateness * 1000)} milliseconds")
    # This names the clock only so that Spark does not drop the beats before the watermark has seen them.
    return rows.where(F.col("row").isNotNull() | F.col("clock").isNull())


def never_late(rows: DataFrame) -> DataFrame:
    """Spark drops rows whose event-time column is behind the watermark, so it is shown one that never is."""
    return rows.withColumn("clock", F.lit(_NEVER_LATE)).withMetadata("clock", {_WATERMARK: 0})
