"""A small Spark session, card events as files, and what a local PerKey makes of them."""

import collections
import itertools
import json
import os
import runpy
import sys
import time
from pathlib import Path

from streamlof import Fields, PerKey, StreamLOF

ROOT = Path(__file__).parents[2]
SCHEMA = "n long, id string, time string, card string, amount double, merchant string, lat double, lon double"
SMALL_AND_QUICK = {
    "spark.master": "local[2]",
    "spark.driver.memory": "768m",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.session.timeZone": "Europe/Berlin",
    # Small, so that a key's rows reach Python in several pieces.
    "spark.sql.execution.arrow.maxRecordsPerBatch": "100",
}
ENVIRONMENT = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}

_card_events = runpy.run_path(str(ROOT / "examples" / "card_events.py"))["card_events"]


def start_session():
    from pyspark.sql import SparkSession

    os.environ.update(ENVIRONMENT)
    return SparkSession.builder.config(map=SMALL_AND_QUICK).getOrCreate()


def cards(count, holders=6):
    events = itertools.islice(_card_events(seed=2, cards=holders, fraud_rate=0.02), count)
    return [{"n": number, **event} for number, (event, _) in enumerate(events)]


def detector(window_size=100, **fields):
    return StreamLOF(window_size, contamination=0.05, fields=Fields(log=("amount",), **fields))


def each_alone(model, rows, key="card"):
    """The detections of a clone of the model for each key."""
    models = collections.defaultdict(model.clone)
    return [models[row[key]].detect_one(row) for row in rows]


def local_scores(rows):
    """The scores are those of one PerKey. Its `contamination` is over all keys, and Spark's is for each."""
    model = PerKey(detector(ignore=("n",)), "card", fallback=False)
    flags = [found.is_outlier for found in each_alone(model, rows)]
    assert any(flags)
    return list(zip(model.detect_many(rows).score.tolist(), flags, strict=True))


def scores(scored):
    return [(row.detection.score, row.detection.is_outlier) for row in sorted(scored, key=lambda row: row.n)]


def write_batches(folder, batches):
    """One file for each micro-batch, its rows reversed. Spark takes files in the order of their times."""
    folder.mkdir(exist_ok=True)
    for number, rows in enumerate(batches, start=len(list(folder.iterdir()))):
        draft = folder.parent / "draft"
        draft.write_text("".join(json.dumps(row) + "\n" for row in reversed(rows)))
        os.utime(draft, (1e9 + number, 1e9 + number))
        draft.rename(folder / f"{number}.json")


def read_files(spark, folder, schema=SCHEMA):
    return spark.readStream.schema(schema).option("maxFilesPerTrigger", 1).json(str(folder / "in"))


def stream_to_files(spark, folder, model, trigger=None, **options):
    from streamlof_spark import detect

    writer = detect(read_files(spark, folder), model, "card", "n", **options).writeStream.trigger(
        **trigger or {"availableNow": True}
    )
    return writer.start(str(folder / "out"), "parquet", checkpointLocation=str(folder / "checkpoint"))


def stream_to_list(scored, folder, trigger=None):
    """The query, and the list that it fills."""
    rows = []
    writer = scored.writeStream.foreachBatch(lambda batch, _: rows.extend(batch.collect()))
    writer = writer.trigger(**trigger or {"availableNow": True})
    return writer.start(checkpointLocation=str(folder / "checkpoint")), rows


def wait_until(condition):
    deadline = time.monotonic() + 400
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


if __name__ == "__main__":
    stream_to_files(start_session(), Path(sys.argv[1]), detector()).awaitTermination()
