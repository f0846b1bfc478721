"""Topics to feed, instances of the service to disturb, and the check that each record was answered once."""

import contextlib
import json
import os
import random
import runpy
import subprocess
import sys
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from kafka import (
    KafkaAdminClient,
    KafkaConsumer,
    KafkaProducer,
    OffsetAndMetadata,
    OffsetSpec,
    TopicPartition,
)
from kafka.admin import ConfigResource
from kafka.errors import KafkaError
from streamlof_kafka import ScoringService, Settings

ROOT = Path(__file__).parents[2]
STREAMLOF = [sys.executable, "-c", "from streamlof.cli import main; main()"]
PASSWORD = "correct=horse#battery"
PARTITIONS = 3
LONG = bool(os.environ.get("STREAMLOF_TEST_LONG"))
# Only a failing test waits this long.
PATIENCE_SECONDS = 180
BAD_VALUES = [None, b"", b"{not json", b"[1, 2]", b'{"amount": [1]}', b"\xff\xfe", b"[" * 5000]

card_events = runpy.run_path(str(ROOT / "examples" / "card_events.py"))["card_events"]


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def metric(service, name, **labels):
    return service.metrics.registry.get_sample_value(f"streamlof_{name}", labels)


class Instance:
    """`streamlof kafka` in a process of its own."""

    def __init__(self, arguments, env=None):
        self.process = subprocess.Popen(
            [*STREAMLOF, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=env,
        )
        self.lines = []
        self._changed = threading.Condition()
        self._ended = False
        threading.Thread(target=self._follow, daemon=True).start()

    def _follow(self):
        for line in self.process.stdout:
            with self._changed:
                self.lines.append(line)
                self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    @property
    def log(self):
        return "".join(self.lines)

    def wait_for(self, text, after=0):
        """Return the moment a line past the first `after` holds the text."""

        def found():
            return any(text in line for line in self.lines[after:])

        with self._changed:
            self._changed.wait_for(lambda: found() or self._ended, PATIENCE_SECONDS)
            assert found(), f"no {text!r} in:\n{self.log}"

    def exit_code(self):
        with self._changed:
            assert self._changed.wait_for(lambda: self._ended, PATIENCE_SECONDS), self.log
        return self.process.wait()

    def kill(self):
        self.process.kill()
        self.exit_code()

    def terminate(self):
        self.process.terminate()
        assert self.exit_code() == 0, self.log


class Pipeline:
    def __init__(self, address, session_timeout, replicas=-1):
        self._replicas = replicas
        name = f"test-{uuid.uuid4().hex[:8]}"
        self.settings = Settings(
            bootstrap_servers=address,
            input=f"{name}-events",
            output=f"{name}-scores",
            alerts=f"{name}-alerts",
            group=name,
            session_timeout=session_timeout,
        )
        self._connection = {
            "bootstrap_servers": address,
            "reconnect_backoff_max_ms": 500,
            "retry_backoff_ms": 20,
        }
        self.admin = KafkaAdminClient(**self._connection)
        self.producer = self.new_producer()
        self.sources = [TopicPartition(self.settings.input, number) for number in range(PARTITIONS)]
        self.create(self.settings.input)
        self._events = card_events(seed=1, cards=60)
        self._random = random.Random(1)
        self._instances = []

    def close(self):
        for instance in self._instances:
            instance.kill()
            print("".join(line for line in instance.lines if " DEBUG " not in line)[-5000:])
        self.producer.close()
        self.admin.delete_topics(
            [name for name in self.admin.list_topics() if name.startswith(self.settings.group)]
        )
        self.admin.close()

    def reconnect(self):
        """The admin client never forgets a coordinator or a controller, even one that has died."""
        self.admin.close()
        self.admin = KafkaAdminClient(**self._connection)

    def new_producer(self, **options):
        return KafkaProducer(**self._connection, linger_ms=20, max_request_size=8 << 20, **options)

    def create(self, topic, partitions=PARTITIONS, **configs):
        configs = {name.replace("_", "."): str(value) for name, value in configs.items()}
        self.admin.create_topics(
            {topic: {"num_partitions": partitions, "replication_factor": self._replicas, "configs": configs}},
            wait_for_metadata=True,
        )
        # Listed is not yet led.
        wait_until(lambda: self.ends([TopicPartition(topic, number) for number in range(partitions)]), topic)

    def configure(self, topic, **configs):
        configs = {name.replace("_", "."): str(value) for name, value in configs.items()}
        self.admin.alter_configs([ConfigResource("TOPIC", topic, configs)])

        def applied():
            found = self.admin.describe_configs([ConfigResource("TOPIC", topic)])["topic"][topic]
            return all(found.get(name, {}).get("value") == value for name, value in configs.items())

        wait_until(applied, f"the settings of {topic}")

    def send(self, records, partition=None):
        """Send (key, value) pairs."""
        sent = [
            self.producer.send(self.settings.input, value, key, partition=partition) for key, value in records
        ]
        self.producer.flush()
        for future in sent:
            future.get()

    def cards(self, count, bad=0.0):
        for _ in range(count):
            event, _ = next(self._events)
            value = (
                self._random.choice(BAD_VALUES) if self._random.random() < bad else json.dumps(event).encode()
            )
            yield event["card"].encode(), value

    def feed(self, count, bad=0.0):
        self.send(self.cards(count, bad))

    @contextlib.contextmanager
    def under_load(self):
        """Up to 500 records a second, 1% of them bad."""
        done = threading.Event()

        def feed():
            while not done.wait(0.05):
                self.feed(25, bad=0.01)

        with ThreadPoolExecutor(1) as pool:
            feeding = pool.submit(feed)
            try:
                yield
            finally:
                done.set()
            feeding.result()

    def start(self, *options, env=None, **changes):
        settings = vars(self.settings) | changes
        names = ("bootstrap_servers", "input", "output", "alerts", "group", "session_timeout")
        names += ("incidents", "control")
        flags = [f"--{name.replace('_', '-')}={settings[name]}" for name in names if settings[name]]
        self._instances.append(Instance(["kafka", *flags, *options], env))
        return self._instances[-1]

    @contextlib.contextmanager
    def running(self, model=None, **changes):
        """The service on a thread. On leaving, it catches up and stops; its error, if any, is raised."""
        service = ScoringService(replace(self.settings, **changes), model)
        with ThreadPoolExecutor(1) as pool:
            run = pool.submit(service.run)
            try:
                yield service
                wait_until(
                    lambda: run.done() or self._adopted_and_caught_up(service), "the service to catch up"
                )
            finally:
                service.stop()
            run.result()

    def _adopted_and_caught_up(self, service):
        held = any(metric(service, "lag", partition=str(number)) is not None for number in range(PARTITIONS))
        return (
            held
            and not metric(service, "trouble", cause="restoring")
            and self.caught_up(service.settings.group)
        )

    def run(self, model=None, **changes):
        with self.running(model, **changes) as service:
            return service

    def ends(self, partitions):
        with contextlib.suppress(KafkaError):
            found = self.admin.list_partition_offsets(dict.fromkeys(partitions, OffsetSpec.LATEST))
            return {partition: entry.offset for partition, entry in found.items()}

    def committed(self, group=None):
        group = group or self.settings.group
        with contextlib.suppress(KafkaError):
            found = self.admin.list_group_offsets(group)[group]
            return {partition: entry.offset for partition, entry in found.items()}
        return {}

    def caught_up(self, group=None):
        return self.committed(group) == self.ends(self.sources)

    def wait_for_progress(self):
        """Until every partition has committed something new."""
        before = self.committed()
        wait_until(
            lambda: sum(n > before.get(p, 0) for p, n in self.committed().items()) == PARTITIONS, "commits"
        )

    def reset_offsets(self, offsets):
        commits = {source: OffsetAndMetadata(offset) for source, offset in offsets.items()}
        self.admin.alter_group_offsets(self.settings.group, commits)
        assert offsets.items() <= self.committed().items()

    def read(self, topic, isolation="read_committed"):
        [described] = self.admin.describe_topics([topic])
        partitions = [TopicPartition(topic, number) for number in range(len(described["partitions"]))]
        ends = wait_until(lambda: self.ends(partitions), f"the end of {topic}")
        records = []
        with KafkaConsumer(**self._connection, isolation_level=isolation, fetch_max_wait_ms=20) as consumer:
            consumer.assign(partitions)
            consumer.seek_to_beginning()

            def read_all():
                while polled := consumer.poll(20, max_records=10_000):
                    records.extend(record for batch in polled.values() for record in batch)
                return all(consumer.position(partition) >= end for partition, end in ends.items())

            wait_until(read_all, f"all of {topic}")
        return sorted(records, key=lambda record: (record.partition, record.offset))

    def results(self, topic=None):
        return [json.loads(record.value) for record in self.read(topic or self.settings.output)]

    def dead_letters(self, settings=None, of="input"):
        """(partition, offset, headers, key, value), in the order of the topic that they came from."""
        letters, settings = [], settings or self.settings
        for record in self.read(settings.dead_letter_topic):
            facts = {name.removeprefix("streamlof."): value.decode() for name, value in record.headers}
            if facts["topic"] == getattr(settings, of):
                letters.append(
                    (int(facts["partition"]), int(facts["offset"]), facts, record.key, record.value)
                )
        return sorted(letters, key=lambda letter: letter[:2])

    def assert_each_answered_once(self):
        answered = [(result["partition"], result["offset"]) for result in self.results()]
        assert answered == sorted(answered)
        answered += [letter[:2] for letter in self.dead_letters()]
        received = [(record.partition, record.offset) for record in self.read(self.settings.input)]
        assert received
        assert Counter(answered) == Counter(received)

    def assert_same_as_undisturbed(self, model=None):
        """No record lost, none repeated, and byte for byte what a second group makes of the same input."""
        self.assert_each_answered_once()
        twin = {name: getattr(self.settings, name) + "-twin" for name in ("group", "output", "alerts")}
        undisturbed = self.run(model, session_timeout=30, **twin)
        assert metric(undisturbed, "recoveries_total") == 0
        for name in ("output", "alerts"):
            ours, theirs = (
                [
                    (record.partition, record.key, record.value)
                    for record in self.read(getattr(settings, name))
                ]
                for settings in (self.settings, undisturbed.settings)
            )
            assert len(ours) == len(theirs)
            for one, other in zip(ours, theirs, strict=True):
                assert one == other
        assert self.dead_letters() == self.dead_letters(undisturbed.settings)
