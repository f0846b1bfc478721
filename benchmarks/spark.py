"""What sizes a Spark job: bytes of state for each key, and events a second for each core.

    python benchmarks/spark.py

Takes about three minutes, on one core of Spark in local mode, with a default StreamLOF on card events.
"""

import itertools
import os
import runpy
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from streamlof_spark import detect

from streamlof import Fields, PerKey, StreamLOF

KEYS = 200
DETECTOR = StreamLOF(fields=Fields(ignore=("n",)))

card_events = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "card_events.py"))["card_events"]


def main() -> None:
    os.environ["PYSPARK_PYTHON"] = sys.executable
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
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measure_batch(spark, folder, list(itertools.islice(events, KEYS * 1000)))
        measure_stream(spark, folder, events)


def measure_batch(spark: SparkSession, folder: Path, rows: list[dict[str, Any]]) -> None:
    pq.write_table(pa.Table.from_pylist(rows), folder / "batch.parquet")
    frame = spark.read.parquet(str(folder / "batch.parquet"))
    for _ in range(2):  # the first pass warms the JVM and the worker
        began = time.perf_counter()
        detect(frame, DETECTOR, "card", "n").write.format("noop").mode("append").save()
        ours = len(rows) / (time.perf_counter() - began)
    local = PerKey(DETECTOR, "card", fallback=False)
    local.clone().detect_many(rows[:1000])
    began = time.perf_counter()
    local.detect_many(rows)
    plain = len(rows) / (time.perf_counter() - began)
    print(f"Local PerKey.detect_many  {plain:8,.0f} events/s")
    print(f"Batch DataFrame           {ours:8,.0f} events/s for each core, {ours / plain:.0%} of it")


def measure_stream(spark: SparkSession, folder: Path, events: Any) -> None:
    source, checkpoint = folder / "in", str(folder / "checkpoint")
    source.mkdir()
    stream = spark.readStream.schema(spark.read.parquet(str(folder / "batch.parquet")).schema)
    scored = detect(stream.parquet(str(source)), DETECTOR, "card", "n")
    query = scored.writeStream.start(format="noop", checkpointLocation=checkpoint)

    def micro_batch(rows_a_key: int) -> float:
        """Events a second in one micro-batch, Spark's fixed costs included."""
        pq.write_table(
            pa.Table.from_pylist(list(itertools.islice(events, rows_a_key * KEYS))), folder / "draft"
        )
        (folder / "draft").rename(source / f"{time.time_ns()}.parquet")
        while query.processAllAvailable() or not (
            busy := [p for p in query.recentProgress if p.numInputRows]
        ):
            pass
        return busy[-1].numInputRows / busy[-1].batchDuration * 1000

    print("State for each key:")
    for before, after in itertools.pairwise([0, 20, 300, 1500]):
        micro_batch(after - before)
        state = spark.read.format("statestore").load(checkpoint)
        [[size]] = state.select(F.avg(F.length("value.groupState.snapshot"))).collect()
        print(f"  after {after:5,} rows  {size:9,.0f} bytes")
    print(f"Streaming with full windows, {KEYS} keys in each micro-batch:")
    for rows_a_key in (5, 50, 500):
        print(f"  {rows_a_key:3} rows a key  {micro_batch(rows_a_key):8,.0f} events/s for each core")
    query.stop()


if __name__ == "__main__":
    main()
