"""What sizes a Spark job: events a second for each core, and bytes of state for each key.

    python benchmarks/spark.py

Takes about 90 seconds, on one core of Spark in local mode, with a default StreamLOF on card events.
"""

import itertools
import os
import runpy
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from streamlof_spark import detect

from streamlof import Fields, Monitor, PerKey, StreamLOF

KEYS, FULL = 200, 1200  # the rows of a key that fill its window
SCHEMA = "n long, id string, time string, card string, amount double, merchant string, lat double, lon double"
DETECTOR = StreamLOF(fields=Fields(time="time", ignore=("n",)))

card_events = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "card_events.py"))["card_events"]


def main() -> None:
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    spark = (
        SparkSession.builder.master("local[1]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.shuffle.partitions", "1")
        .config(
            "spark.sql.streaming.stateStore.providerClass",
            "org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider",
        )
        .getOrCreate()
    )
    spark.sparkContext.setLogLevel("ERROR")
    events = ({"n": number, **event} for number, (event, _) in enumerate(card_events(cards=KEYS)))
    rows = list(itertools.islice(events, KEYS * (FULL + 700)))
    plain = local_rate(rows[: KEYS * 500])
    print(f"`PerKey.detect_many` takes {plain:,.0f} events a second, over {KEYS} keys.\n")
    print("| Spark, on one core | Events a second | Share of `PerKey` | State of a key |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        for label, rate, size in itertools.chain(
            [("Batch", batch_rate(spark, Path(name), rows[: KEYS * 500]), "")],
            stream_rates(spark, Path(name) / "plain", DETECTOR, rows, (5, 50, 500)),
            stream_rates(spark, Path(name) / "monitor", Monitor(DETECTOR), rows, (5, 50)),
        ):
            print(f"| {label} | {rate:,.0f} | {rate / plain:.0%} | {size} |", flush=True)


def local_rate(rows: list[dict[str, Any]]) -> float:
    model = PerKey(DETECTOR, "card", fallback=False)
    model.clone().detect_many(rows[:1000])
    began = time.perf_counter()
    model.detect_many(rows)
    return len(rows) / (time.perf_counter() - began)


def batch_rate(spark: SparkSession, folder: Path, rows: list[dict[str, Any]]) -> float:
    for count in len(rows) // 5, len(rows):  # the first pass warms the JVM and the worker
        pq.write_table(pa.Table.from_pylist(rows[:count]), path := folder / f"{count}.parquet")
        scored = detect(spark.read.parquet(str(path)), DETECTOR, "card", "n")
        began = time.perf_counter()
        scored.write.format("noop").mode("append").save()
    return len(rows) / (time.perf_counter() - began)


def stream_rates(
    spark: SparkSession, folder: Path, model: Any, rows: list[dict[str, Any]], sizes: tuple[int, ...]
) -> Iterator[tuple[str, float, str]]:
    """With full windows, and Spark's fixed costs included."""
    source, checkpoint, events = folder / "in", str(folder / "checkpoint"), iter(rows)
    source.mkdir(parents=True)
    scored = detect(spark.readStream.schema(SCHEMA).parquet(str(source)), model, "card", "n")
    query = scored.writeStream.start(format="noop", checkpointLocation=checkpoint)

    def micro_batch(rows_a_key: int) -> float:
        done = sum(bool(progress.numInputRows) for progress in query.recentProgress)
        pq.write_table(
            pa.Table.from_pylist(list(itertools.islice(events, rows_a_key * KEYS))), folder / "draft"
        )
        (folder / "draft").rename(source / f"{done}.parquet")
        while len(busy := [progress for progress in query.recentProgress if progress.numInputRows]) == done:
            query.processAllAvailable()
        return busy[-1].numInputRows / busy[-1].batchDuration * 1000

    micro_batch(FULL)
    state = spark.read.format("statestore").load(checkpoint)
    [[size]] = state.select(F.avg(F.length("value.groupState.snapshot"))).collect()
    for rows_a_key in sizes:
        rate = statistics.median(micro_batch(rows_a_key) for _ in range({5: 7, 50: 3}.get(rows_a_key, 1)))
        yield f"Streaming `{type(model).__name__}`, {rows_a_key} rows a key", rate, f"{size / 1000:.0f} KB"
    query.stop()


if __name__ == "__main__":
    main()
