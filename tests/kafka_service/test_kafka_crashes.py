"""Whatever happens to an instance or the broker, each record has one result, with the same bits.

STREAMLOF_TEST_LONG=1 runs the long version.
"""

import json
import random
import re
import signal
import time
from collections import Counter

import pytest
from kafka_harness import LONG, PARTITIONS, wait_until
from streamlof_kafka import RECORD_KEY

from streamlof import Fields, PerKey, StreamLOF

pytestmark = pytest.mark.kafka

ROUNDS = 3 if LONG else 1
ALL_PARTITIONS = f"Scoring partitions {list(range(PARTITIONS))}"
# Fewer models than cards, so that checkpoints also carry evictions.
BUSY = ("--verbose", "--checkpoint-interval=0.5", "--max-keys=18")


def evicting_model():
    return PerKey(StreamLOF(fields=Fields(skip_counters=True)), RECORD_KEY, max_keys=18)


def finish(pipeline, instance):
    wait_until(pipeline.caught_up, "the last results")
    instance.terminate()


def last_activity(instance):
    """What a killed instance was doing, by the last step that it logged."""
    steps = re.findall(r"(Restoring|Restored|Checkpointing|Checkpointed) partition", instance.log)
    return steps[-1] if steps[-1].endswith("ing") else "Scoring"


def test_sigkill_at_random_moments(pipeline):
    seed = random.randrange(2**32)
    print("seed", seed)
    rng = random.Random(seed)
    wanted = (
        Counter(Scoring=10, Checkpointing=6, Restoring=4)
        if LONG
        else Counter(Scoring=2, Checkpointing=1, Restoring=1)
    )
    landed = Counter()
    pipeline.feed(3000, bad=0.01)
    with pipeline.under_load():
        while aims := list((wanted - landed).elements()):
            assert landed.total() < wanted.total() + 30, landed
            aim = rng.choice(aims) if landed else "Scoring"
            instance = pipeline.start(*BUSY)
            if aim == "Restoring":
                instance.wait_for(f"Restoring partition {rng.randrange(PARTITIONS)}")
            else:
                instance.wait_for(ALL_PARTITIONS)
                time.sleep(rng.uniform(0, 1.5))
                if aim == "Checkpointing":
                    instance.wait_for("Checkpointing", after=len(instance.lines))
            time.sleep(rng.uniform(0, 0.02))
            instance.kill()
            landed[last_activity(instance)] += 1
        last = pipeline.start(*BUSY)
    print("kills", landed)
    last.wait_for(ALL_PARTITIONS)
    finish(pipeline, last)
    assert pipeline.dead_letters()
    pipeline.assert_same_as_undisturbed(evicting_model())


def test_instances_join_leave_and_die_under_load(pipeline):
    with pipeline.under_load():
        first = pipeline.start(*BUSY)
        first.wait_for(ALL_PARTITIONS)
        for ending in ("terminate", "kill") * ROUNDS:
            second = pipeline.start(*BUSY)
            second.wait_for("Checkpointed")
            pipeline.wait_for_progress()
            seen = len(first.lines)
            getattr(second, ending)()
            first.wait_for(ALL_PARTITIONS, after=seen)
            pipeline.wait_for_progress()
    finish(pipeline, first)
    pipeline.assert_same_as_undisturbed(evicting_model())


def test_an_instance_frozen_past_its_session(pipeline):
    with pipeline.under_load():
        frozen, other = pipeline.start(*BUSY), pipeline.start(*BUSY)
        for _ in range(ROUNDS):
            # Both hold partitions, and the first is caught inside a transaction.
            other.wait_for("Checkpointed", after=len(other.lines))
            frozen.wait_for("Checkpointed", after=len(frozen.lines))
            frozen.wait_for("Checkpointing", after=len(frozen.lines))
            seen = len(other.lines)
            frozen.process.send_signal(signal.SIGSTOP)
            other.wait_for(ALL_PARTITIONS, after=seen)
            pipeline.wait_for_progress()
            seen = len(frozen.lines)
            frozen.process.send_signal(signal.SIGCONT)
            frozen.wait_for("Restored", after=seen)
            pipeline.wait_for_progress()
    finish(pipeline, frozen)
    other.terminate()
    pipeline.assert_same_as_undisturbed(evicting_model())


@pytest.mark.parametrize("kill", [False, True] if LONG else [True])
def test_the_broker_restarts(local_pipeline, local_broker, kill):
    pipeline = local_pipeline
    instance = pipeline.start(*BUSY)
    writer = pipeline.settings.transactional_id(0)

    def frozen_in_a_transaction():
        instance.process.send_signal(signal.SIGCONT)
        time.sleep(random.uniform(0, 0.02))
        instance.process.send_signal(signal.SIGSTOP)
        time.sleep(0.3)
        return pipeline.admin.describe_transactions([writer])[writer].state == "Ongoing"

    for _ in range(ROUNDS):
        pipeline.feed(100)
        wait_until(pipeline.caught_up, "the service to be at work")
        # The broker goes with a transaction open. It must not go while it writes one's markers: a lone
        # Kafka 4.3 node can then skip them on its return, and the transaction hangs for every reader.
        with pipeline.under_load():
            wait_until(frozen_in_a_transaction, "an open transaction")
        local_broker.stop(kill=kill)
        instance.process.send_signal(signal.SIGCONT)
        local_broker.start()
        pipeline.feed(1000, bad=0.01)
    finish(pipeline, instance)
    pipeline.assert_same_as_undisturbed(evicting_model())


def test_restoring_from_a_compacted_state_topic(local_pipeline):
    pipeline, state = local_pipeline, local_pipeline.settings.state_topic
    eager = {"segment_ms": 200, "min_cleanable_dirty_ratio": 0, "delete_retention_ms": 100}
    pipeline.create(state, cleanup_policy="compact", **eager)

    def compacted():
        manifests = sum(record.key == b"manifest" for record in pipeline.read(state))
        return instance.log.count("Checkpointed") - manifests >= 10

    with pipeline.under_load():
        instance = pipeline.start(*BUSY)
        instance.wait_for(ALL_PARTITIONS)
        wait_until(compacted, "compaction to drop ten manifests")
        instance.kill()
    pipeline.run(evicting_model())
    pipeline.assert_same_as_undisturbed(evicting_model())


def test_a_checkpoint_of_over_50_mb(pipeline):
    rng = random.Random(0)

    def feed(rows):
        for number in range(rows):
            row = {f"f{field}": rng.random() for field in range(16)}
            yield b"sensor-%d" % (number % 50), json.dumps(row).encode()

    # Shingles make wide rows of small records, and each model needs several chunks.
    model = StreamLOF(256, shingle=32, fields=Fields(skip_counters=True))
    options = ("--verbose", "--window=256", "--shingle=32", "--checkpoint-interval=1h")
    pipeline.send(feed(15_000), partition=0)
    instance = pipeline.start(*options)
    wait_until(pipeline.caught_up, "the results")
    instance.terminate()
    assert max(map(int, re.findall(r"Checkpointing .* (\d+) bytes", instance.log))) > 50 << 20
    assert any(record.key.endswith(b"/1") for record in pipeline.read(pipeline.settings.state_topic))

    pipeline.send(feed(160), partition=0)
    instance = pipeline.start(*options)
    instance.wait_for("50 keys at offset 15000")
    wait_until(pipeline.caught_up, "the results")
    seen = len(instance.lines)
    instance.process.terminate()
    instance.wait_for("Checkpointing", after=seen)
    time.sleep(0.2)
    instance.kill()

    pipeline.send(feed(160), partition=0)
    pipeline.run(model)
    pipeline.assert_same_as_undisturbed(model)
