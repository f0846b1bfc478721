"""Crashes with incidents, ticks and commands in flight: each notice and command still counts exactly once.

STREAMLOF_TEST_LONG=1 runs more kills, and a cluster of three brokers.
"""

import contextlib
import random
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from kafka_harness import LONG, PARTITIONS, Pipeline, wait_until
from operated import SENSORS, Fleet
from streamlof_kafka.local_broker import HOST, LocalBroker, free_port

from streamlof import Entities, Fields, Monitor, StreamLOF

pytestmark = pytest.mark.kafka

OPTIONS = ("--verbose", "--entity=sensor,site", "--max-delay=0.2", "--checkpoint-interval=2")
BAD_COMMAND = b'{"command": "dance"}'


def some_command(fleet, rng, notices):
    sensor, now = rng.choice(SENSORS), time.time()
    kind = rng.choice(
        ["label"] * 12 + ["mute", "tune", "feedback", "feedback", "bad"] + ["forget"] * (rng.random() < 0.2)
    )
    if kind == "label":
        fleet.command(
            kind, event=fleet.reading(sensor), fraud=rng.random() < 0.3, timestamp=round(now * 1000)
        )
    elif kind == "mute":
        fleet.command(kind, start=now, end=now + 0.5, key=sensor, entity="sensor")
    elif kind == "tune":
        fleet.command(kind, settings={"sensitivity": rng.uniform(0.4, 0.9), "threshold": rng.uniform(2.5, 4)})
    elif kind == "forget":
        fleet.command(kind, key=sensor, entity="sensor")
    elif kind == "feedback" and notices:
        fleet.command(kind, id=rng.choice(notices)["id"], verdict="fault")
    else:
        fleet.command(BAD_COMMAND)


@contextlib.contextmanager
def operating(fleet, seed):
    """Readings with faults, a partition that stops for seconds at a time, and commands of every kind."""
    done, rng, notices = threading.Event(), random.Random(seed), []

    def operate():
        for number in range(10**9):
            if done.wait(0.05):
                return
            quiet = number // 50 % 6
            for sensor in (sensor for at, sensor in enumerate(SENSORS) if at % PARTITIONS != quiet):
                faulty = sensor == SENSORS[number // 40 % len(SENSORS)] and number % 40 < 8
                fleet.send([fleet.reading(sensor, **{"level": rng.uniform(1e3, 1e5)} if faulty else {})])
            fleet.pipeline.producer.flush()
            if number % 3 == 0:
                some_command(fleet, rng, notices)

    fleet.history(300, seconds_apart=0.05)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(operate)
        try:
            yield lambda: notices.extend(fleet.notices())
        finally:
            done.set()
        running.result()


def finish(fleet, *instances):
    pipeline = fleet.pipeline
    fleet.wait_until_obeyed()
    wait_until(pipeline.caught_up, "the last results")
    for instance in instances:
        instance.terminate()
    fleet.assert_same_as_a_plain_loop(
        Monitor(Entities(StreamLOF(fields=Fields(skip_counters=True)), ["sensor", "site"]))
    )
    commands = [record.value for record in pipeline.read(pipeline.settings.control)]
    assert commands == fleet.commands
    for steps in fleet.steps():
        obeyed = [
            command for step in steps for command in step.get("commands", ()) if b"feedback" not in command
        ]
        assert obeyed == [
            command for command in commands if command != BAD_COMMAND and b"feedback" not in command
        ]
    refused = [offset for _, offset, *_ in pipeline.dead_letters(of="control")]
    assert [offset for offset in refused if commands[offset] == BAD_COMMAND] == [
        offset for offset, command in enumerate(commands) if command == BAD_COMMAND
    ]
    answered = sum(
        b"feedback" in command for steps in fleet.steps() for s in steps for command in s.get("commands", ())
    )
    assert answered + len(refused) == sum(
        command == BAD_COMMAND or b"feedback" in command for command in commands
    )
    assert fleet.notices()
    assert any("tick" in step for steps in fleet.steps() for step in steps)


def test_sigkill_and_rebalances(pipeline):
    seed = random.randrange(2**32)
    print("seed", seed)
    fleet, rng = Fleet(pipeline), random.Random(seed)
    with operating(fleet, seed) as look_at_notices:
        instances = [pipeline.start(*OPTIONS)]
        for _ in range(12 if LONG else 2):
            instances[-1].wait_for("Scoring partitions")
            time.sleep(rng.uniform(0.5, 3))
            look_at_notices()
            if len(instances) == 2 or not LONG or rng.random() < 0.5:
                instances.pop(rng.randrange(len(instances))).kill()
            instances.append(pipeline.start(*OPTIONS))
        instances[-1].wait_for("Scoring partitions")
    finish(fleet, *instances)


@pytest.fixture
def cluster(tmp_path, java):
    controllers, identity = {node: free_port() for node in (1, 2, 3)}, uuid.uuid4()
    common = {
        "controller.quorum.voters": ",".join(f"{node}@{HOST}:{port}" for node, port in controllers.items()),
        "offsets.topic.replication.factor": "3",
        "transaction.state.log.replication.factor": "3",
        "transaction.state.log.min.isr": "2",
        "min.insync.replicas": "2",
    }
    brokers = {
        node: LocalBroker(
            tmp_path / str(node), None, {"CONTROLLER": port}, common | {"node.id": str(node)}, identity
        )
        for node, port in controllers.items()
    }
    try:
        with ThreadPoolExecutor(3) as pool:  # none is ready until there is a quorum
            list(pool.map(LocalBroker.start, brokers.values()))
        yield brokers
    finally:
        for broker in brokers.values():
            broker.stop(kill=True)


@pytest.mark.skipif(not LONG, reason="needs STREAMLOF_TEST_LONG=1")
def test_three_brokers_lose_a_leader_and_the_transaction_coordinator(cluster):
    address = ",".join(broker.address for broker in cluster.values())
    with contextlib.closing(Pipeline(address, session_timeout=10, replicas=3)) as pipeline:
        fleet, settings = Fleet(pipeline), pipeline.settings

        def partitions(topic):
            return pipeline.admin.describe_topics([topic])[0]["partitions"]

        def in_sync():
            return all(
                len(p["isr_nodes"]) == 3 for topic in pipeline.admin.list_topics() for p in partitions(topic)
            )

        with operating(fleet, seed=1) as look_at_notices:
            instance = pipeline.start(*OPTIONS[1:])
            instance.wait_for("Scoring partitions")
            # The transaction log has one partition here, so its leader is every transaction's coordinator.
            for topic in (
                settings.output,
                "__transaction_state",
                settings.state_topic,
                "__transaction_state",
            ):
                pipeline.wait_for_progress()
                look_at_notices()
                victim = cluster[partitions(topic)[0]["leader_id"]]
                victim.stop(kill=True)
                wait_until(lambda: pipeline.reconnect() or pipeline.committed(), "a group coordinator")
                for _ in range(2):
                    pipeline.wait_for_progress()
                victim.start()
                wait_until(in_sync, "the replicas to catch up")
                pipeline.reconnect()
        finish(fleet, instance)
