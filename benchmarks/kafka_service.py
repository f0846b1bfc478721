"""The Kafka service on a local broker: its rate beside a bare copy loop, its latency, and its recovery.

    python benchmarks/kafka_service.py

Needs Java and Maven unless --bootstrap-servers names a broker. The service runs with default settings on the
events of 300 cards, in three partitions. Prints Markdown.
"""

import argparse
import contextlib
import gc
import io
import itertools
import json
import multiprocessing
import runpy
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from datetime import datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import fastavro
import numpy as np
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.errors import RetriableError
from streamlof_kafka import Settings
from streamlof_kafka.clients import Clients
from streamlof_kafka.local_broker import LocalBroker

import streamlof

PARTITIONS = 3
RATE = 1000

card_events = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "card_events.py"))["card_events"]


SCHEMA = {
    "type": "record",
    "name": "Payment",
    "fields": [
        {"name": "id", "type": "string"},
        {"name": "time", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "card", "type": "string"},
        {
            "name": "amount",
            "type": ["null", {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}],
        },
        {"name": "merchant", "type": ["null", "string"]},
        {"name": "lat", "type": ["null", "double"]},
        {"name": "lon", "type": ["null", "double"]},
    ],
}
PARSED = fastavro.parse_schema(SCHEMA)


def as_json(event: dict) -> bytes:
    return json.dumps(event).encode()


def as_avro(event: dict) -> bytes:
    amount = None if event["amount"] is None else Decimal(f"{event['amount']:.2f}")
    value = io.BytesIO()
    fastavro.schemaless_writer(
        value, PARSED, event | {"time": datetime.fromisoformat(event["time"]), "amount": amount}
    )
    return b"\0\0\0\0\1" + value.getvalue()


class OneSchema(BaseHTTPRequestHandler):
    """A registry is asked only once, so this will do."""

    def do_GET(self) -> None:
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(as_json({"schema": json.dumps(SCHEMA)}))


def copy_loop(settings: Settings) -> None:
    """Poll, `send` each record and commit, with the service's own client settings."""
    gc.set_threshold(100_000)
    clients = Clients(settings, threading.Event())
    consumer, producer = clients.consumer(group_id=settings.group), clients.producer(0)
    consumer.assign([TopicPartition(settings.input, number) for number in range(PARTITIONS)])
    consumer.seek_to_beginning()
    while True:
        if polled := consumer.poll(timeout_ms=100):
            producer.begin_transaction()
            for record in itertools.chain.from_iterable(polled.values()):
                producer.send(settings.output, record.value, record.key, partition=record.partition)
            offsets = {
                source: OffsetAndMetadata(records[-1].offset + 1) for source, records in polled.items()
            }
            producer.send_offsets_to_transaction(offsets, consumer.group_metadata())
            producer.commit_transaction()


class Bench:
    def __init__(self, address: str, encode: Callable[[dict], bytes]) -> None:
        self.encode = encode
        self.address, self.name = address, f"bench-{uuid.uuid4().hex[:8]}"
        self.admin = KafkaAdminClient(bootstrap_servers=address)
        self.producer = KafkaProducer(bootstrap_servers=address, linger_ms=5, batch_size=1 << 18)
        self.events = card_events()
        self.sent = 0
        self.admin.create_topics({self.name: {"num_partitions": PARTITIONS}}, wait_for_metadata=True)

    def close(self) -> None:
        self.admin.delete_topics([name for name in self.admin.list_topics() if name.startswith(self.name)])

    def send(self, count: int) -> None:
        for event, _ in itertools.islice(self.events, count):
            self.producer.send(self.name, self.encode(event), event["card"].encode())
        self.sent += count

    def new_group(self) -> Settings:
        group = f"{self.name}-{uuid.uuid4().hex[:4]}"
        self.admin.create_topics({group: {"num_partitions": PARTITIONS}}, wait_for_metadata=True)
        return Settings(bootstrap_servers=self.address, input=self.name, output=group, group=group)

    def wait_for_commits(self, settings: Settings, count: int) -> tuple[float, int]:
        """When the group had committed at least `count` records, and how many."""
        while True:
            with contextlib.suppress(RetriableError):  # a new broker has no group coordinator at first
                offsets = self.admin.list_group_offsets(settings.group)[settings.group]
                if (done := sum(commit.offset for commit in offsets.values())) >= count:
                    return time.monotonic(), done
            time.sleep(0.05)

    def rate(self, settings: Settings) -> float:
        """Records a second through the backlog, from the first commit to the last."""
        began, before = self.wait_for_commits(settings, 1)
        ended, after = self.wait_for_commits(settings, self.sent)
        return (after - before) / (ended - began)

    def latencies(self, reader: KafkaConsumer, seconds: float) -> Iterator[tuple[float, float]]:
        """Send at a steady rate. Yields when each result's input was sent, and when the result was read."""
        began, before = time.monotonic(), self.sent
        while (elapsed := time.monotonic() - began) < seconds:
            self.send(int(elapsed * RATE) - (self.sent - before))
            for records in reader.poll(timeout_ms=5, max_records=10_000).values():
                now = time.time()
                yield from ((json.loads(record.value)["timestamp"] / 1000, now) for record in records)


@contextlib.contextmanager
def service(settings: Settings, *options: str) -> Iterator[subprocess.Popen[bytes]]:
    names = ("bootstrap_servers", "input", "output", "group")
    flags = [f"--{name.replace('_', '-')}={getattr(settings, name)}" for name in names]
    with subprocess.Popen(
        [sys.executable, "-m", "streamlof.cli", "kafka", *flags, *options], stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def watching(settings: Settings) -> str:
    return f"--incidents={settings.group}-incidents"


def copy_rate(bench: Bench) -> float:
    settings = bench.new_group()
    copier = multiprocessing.get_context("spawn").Process(target=copy_loop, args=(settings,), daemon=True)
    copier.start()
    try:
        return bench.rate(settings)
    finally:
        copier.kill()


def measure_rate(bench: Bench, label: str, rounds: int, monitor: bool, *options: str) -> Settings:
    """Returns the last group, whose models have learnt the whole backlog."""
    copied, scored = [], []
    for _ in range(rounds):
        copied.append(copy_rate(bench))
        settings = bench.new_group()
        with service(settings, *options, *[watching(settings)] * monitor):
            scored.append(bench.rate(settings))
    bare, ours = statistics.median(copied), statistics.median(scored)
    print(f"| {label} | {ours:,.0f} | {bare:,.0f} | {ours / bare:.0%} |", flush=True)
    return settings


def measure_latency_and_recovery(bench: Bench, settings: Settings, seconds: float) -> None:
    reader = KafkaConsumer(bootstrap_servers=bench.address, isolation_level="read_committed")
    outputs = [TopicPartition(settings.output, number) for number in range(PARTITIONS)]
    reader.assign(outputs)
    for output, end in reader.end_offsets(outputs).items():
        reader.seek(output, end)
    with service(settings, watching(settings)) as process:
        next(read for sent, read in bench.latencies(reader, 120) if read - sent < 0.2)
        began = time.time()
        delays = [read - sent for sent, read in bench.latencies(reader, seconds) if sent > began]
        median, p99, worst = np.percentile(delays, [50, 99, 100]) * 1000
        print(f"\n| With `--incidents`, at {RATE:,} records a second | Result |\n|---|---|")
        print(
            f"| Input to committed result | median {median:.0f} ms, p99 {p99:.0f} ms, worst {worst:.0f} ms |"
        )
        process.kill()
    killed = time.time()
    with service(settings, watching(settings)):
        resumed = next(read for sent, read in bench.latencies(reader, 120) if read > killed + 1)
    print(f"| From SIGKILL and restart to the next result | {resumed - killed:.1f} s |")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the Kafka service.")
    parser.add_argument("--bootstrap-servers", help="a broker to use instead of starting one")
    parser.add_argument("--records", type=int, default=120_000, help="the backlog for the rates")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=8, help="for latency; checkpoints come every 60")
    options = parser.parse_args()
    streamlof.warm_up()
    with contextlib.ExitStack() as stack:
        address = options.bootstrap_servers
        if not address:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            address = stack.enter_context(LocalBroker(folder)).address
        registry = stack.enter_context(HTTPServer(("127.0.0.1", 0), OneSchema))
        threading.Thread(target=registry.serve_forever, daemon=True).start()
        plain, avro = (
            stack.enter_context(contextlib.closing(Bench(address, how))) for how in (as_json, as_avro)
        )
        for bench in (plain, avro):
            bench.send(options.records)
            bench.producer.flush()
        copy_rate(plain)  # warms the broker's JVM, which would otherwise slow the first loop alone
        print("| Input | Records a second | Bare transactional copy loop | Share |\n|---|---|---|---|")
        measure_rate(plain, "JSON", options.rounds, False)
        settings = measure_rate(plain, "JSON, with `--incidents`", options.rounds, True)
        url = f"--schema-registry=http://127.0.0.1:{registry.server_port}"
        measure_rate(avro, "Avro, with `--incidents`", options.rounds, True, url)
        measure_latency_and_recovery(plain, settings, options.seconds)


if __name__ == "__main__":
    main()
