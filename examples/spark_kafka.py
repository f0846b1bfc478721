"""Read card events from Kafka, score them in Spark, and write the scores to Kafka.

    spark-submit --packages org.apache.spark:spark-sql-kafka-0-10_2.13:4.3.0 examples/spark_kafka.py \
        --bootstrap-servers localhost:9092 --checkpoint checkpoint

examples/card_events.py makes such events. After a failure Spark may repeat a result: drop repeats by `id`.
"""

import argparse

from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from streamlof_spark import detect

from streamlof import Fields, StreamLOF

# Values stay text, which the detector reads as numbers. Parsed as doubles by Spark, a garbled amount would
# turn into a missing one and be scored; this way its row comes out with an error.
EVENT = "id string, time string, card string, amount string, merchant string, lat string, lon string"
NUMBERS = ("amount", "lat", "lon")
DETECTOR = StreamLOF(fields=Fields(features=(*NUMBERS, "merchant"), numeric=("lat", "lon")))


def main() -> None:
    parser = argparse.ArgumentParser(description="Score card events from Kafka in Spark.")
    parser.add_argument("--bootstrap-servers", required=True)
    parser.add_argument("--input", default="events")
    parser.add_argument("--output", default="spark-scores")
    parser.add_argument("--checkpoint", required=True, help="a folder that every executor can reach")
    parser.add_argument("--once", action="store_true", help="score what is there now, then stop")
    options = parser.parse_args()

    spark = SparkSession.builder.appName("streamlof").getOrCreate()
    spark.conf.set(
        "spark.sql.streaming.stateStore.providerClass",
        "org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider",
    )
    records = (
        spark.readStream.format("kafka")
        .option("kafka.bootstrap.servers", options.bootstrap_servers)
        .option("kafka.isolation.level", "read_committed")
        .option("subscribe", options.input)
        .option("startingOffsets", "earliest")
        .option("maxOffsetsPerTrigger", 200_000)
        .load()
    )
    events = records.select(
        F.concat_ws("-", "topic", "partition", "offset").alias("record"),
        "offset",
        F.from_json(F.col("value").cast("string"), EVENT).alias("event"),
    ).select("record", "offset", "event.*")

    # The topic is keyed by card, so a card's events share a partition and their offsets give their order.
    scored = detect(events, DETECTOR, key="card", order_by="offset")

    event = F.struct(*(name for name in events.columns if name not in ("record", "offset")))
    result = F.struct(F.col("record").alias("id"), event.alias("event"), "detection.*")
    writer = (
        scored.select(F.col("card").alias("key"), F.to_json(result).alias("value"))
        .writeStream.format("kafka")
        .option("kafka.bootstrap.servers", options.bootstrap_servers)
        .option("topic", options.output)
        .option("checkpointLocation", options.checkpoint)
    )
    trigger = (
        writer.trigger(availableNow=True) if options.once else writer.trigger(processingTime="5 seconds")
    )
    trigger.start().awaitTermination()


if __name__ == "__main__":
    main()
