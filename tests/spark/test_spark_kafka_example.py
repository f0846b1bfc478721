"""The example, submitted as the docs say, against a real broker."""

import json
import os
import runpy
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from spark_harness import ENVIRONMENT, ROOT, SMALL_AND_QUICK, cards
from streamlof_kafka.local_broker import LocalBroker

from streamlof import PerKey

pytestmark = pytest.mark.spark

EXAMPLE = ROOT / "examples" / "spark_kafka.py"


@pytest.fixture
def broker(tmp_path, unavailable):
    if address := os.environ.get("STREAMLOF_TEST_KAFKA"):
        yield address
    elif shutil.which("mvn"):
        with LocalBroker(tmp_path / "broker") as local:
            yield local.address
    else:
        unavailable("starting Kafka needs Maven")


def test_the_example_scores_a_topic(spark_installed, broker, tmp_path):
    import pyspark
    from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

    events, results = (f"test-{uuid.uuid4().hex[:8]}-{name}" for name in ("events", "scores"))
    with KafkaAdminClient(bootstrap_servers=broker) as admin:
        admin.create_topics(
            {name: {"num_partitions": 2} for name in (events, results)}, wait_for_metadata=True
        )
    rows = cards(600)
    with KafkaProducer(bootstrap_servers=broker) as producer:
        for row in rows:
            producer.send(events, json.dumps(row).encode(), row["card"].encode())
        producer.send(events, b"not json", b"c1")
        producer.send(events, b'{"id": "garbled", "card": "c1", "amount": "1o.5"}', b"c1")

    submit = [Path(pyspark.__file__).with_name("bin") / "spark-submit"]
    submit += [f"--conf={name}={value}" for name, value in SMALL_AND_QUICK.items()]
    submit += ["--packages", f"org.apache.spark:spark-sql-kafka-0-10_2.13:{pyspark.__version__}", EXAMPLE]
    options = {
        "bootstrap-servers": broker,
        "input": events,
        "output": results,
        "checkpoint": tmp_path / "state",
    }
    submit += ["--once", *(f"--{name}={value}" for name, value in options.items())]
    env = os.environ | ENVIRONMENT | {"PYSPARK_DRIVER_PYTHON": sys.executable}
    done = subprocess.run(submit, env=env, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]

    with KafkaConsumer(
        results, bootstrap_servers=broker, auto_offset_reset="earliest", consumer_timeout_ms=60_000
    ) as reader:
        found = [json.loads(next(reader).value) for _ in range(len(rows) + 2)]
    assert len({result["id"] for result in found}) == len(found)
    by_event = {result["event"].get("id"): result for result in found}
    assert "card" in by_event[None]["error"]
    assert "amount" in by_event["garbled"]["error"]
    local = PerKey(runpy.run_path(str(EXAMPLE))["DETECTOR"], "card", fallback=False).detect_many(rows)
    assert local.ready.any()
    assert [by_event[row["id"]]["score"] for row in rows] == local.score.tolist()
