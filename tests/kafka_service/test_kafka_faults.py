"""Clusters that refuse something, and faults that must not pass in silence."""

import gzip
import json
import random
import time

import msgspec
import pytest
from kafka import KafkaAdminClient, errors
from kafka_harness import ROOT, wait_until
from streamlof_kafka import ScoringService, ServiceError, Settings, clients, recovery, restoring
from streamlof_kafka.local_broker import LocalBroker
from streamlof_kafka.messages import Message
from streamlof_kafka.sending import send_all

from streamlof import Fields, LocalOutlierFactor, StreamLOF

pytestmark = pytest.mark.kafka


def test_a_restore_that_outlasts_the_poll_interval_is_finished_and_logged(pipeline, monkeypatch, caplog):
    restore, restored, patience = recovery.Recovery.restore, [], pipeline.settings.session_timeout

    def slow(self, number, commit):
        restored.append(number)
        time.sleep((patience + 2) * (number == 2))
        return restore(self, number, commit)

    monkeypatch.setattr(clients, "MAX_POLL_SECONDS", patience)
    monkeypatch.setattr(restoring, "_SLOW_SECONDS", 2)
    monkeypatch.setattr(recovery.Recovery, "restore", slow)
    pipeline.feed(300)
    with pipeline.running() as service:
        wait_until(lambda: len(pipeline.committed()) == 2, "the other partitions to be scored meanwhile")
        assert not service.metrics.healthy
    assert restored == [0, 1, 2]
    assert "has been restoring for" in caplog.text
    pipeline.assert_each_answered_once()


def test_a_state_topic_deleted_under_load_is_named_at_once(pipeline):
    instance = pipeline.start("--checkpoint-interval=0.2")
    with pipeline.under_load():
        pipeline.wait_for_progress()
        pipeline.admin.delete_topics([pipeline.settings.state_topic])
        assert instance.exit_code() == 1
    assert f"state topic '{pipeline.settings.state_topic}' was deleted" in instance.lines[-1]
    assert "no answer" not in instance.log.lower()
    pipeline.run()
    pipeline.assert_each_answered_once()


def test_a_lone_broker_with_the_default_replication_cannot_run_transactions(tmp_path, java):
    defaults = {"transaction.state.log.replication.factor": "3", "transaction.state.log.min.isr": "2"}
    with LocalBroker(tmp_path, properties=defaults) as broker:
        with KafkaAdminClient(bootstrap_servers=broker.address) as admin:
            admin.create_topics({"in": {"num_partitions": 1}}, wait_for_metadata=True)
        service = ScoringService(
            Settings(bootstrap_servers=broker.address, input="in", output="out", group="g")
        )
        with pytest.raises(
            ServiceError, match=r"cannot run transactions.*log\.replication\.factor=1.*min\.isr=1"
        ):
            service.run()


def test_topic_settings_that_a_managed_service_refuses_are_done_without(pipeline, monkeypatch):
    create = KafkaAdminClient.create_topics

    def as_msk_serverless(admin, topics, **options):
        [configs] = (topic["configs"] for topic in topics.values())
        if "segment.bytes" in configs or int(configs.get("max.message.bytes", 0)) > 8 << 20:
            return {"topics": [{"error_code": errors.PolicyViolationError.errno, "error_message": "no"}]}
        return create(admin, topics, **options)

    pipeline.configure(pipeline.settings.input, max_message_bytes=8 << 20)
    monkeypatch.setattr(KafkaAdminClient, "create_topics", as_msk_serverless)
    pipeline.feed(100, bad=0.1)
    pipeline.run()
    pipeline.assert_each_answered_once()


@pytest.mark.parametrize(("compression", "code"), [("gzip", 1), ("none", 0)])
def test_the_compression_is_the_one_chosen(local_pipeline, local_broker, compression, code):
    local_pipeline.feed(100)
    local_pipeline.run(compression=compression)
    log = local_broker.folder / "data" / f"{local_pipeline.settings.output}-0" / f"{0:020}.log"
    assert log.read_bytes()[22] & 7 == code  # the low bits of the first batch's attributes


@pytest.mark.parametrize(
    ("name", "model"), [("lof", LocalOutlierFactor(5, window_size=100)), ("stream", StreamLOF())]
)
def test_a_group_with_state_in_format_1_goes_on(pipeline, name, model):
    model = model.clone({"fields": Fields(skip_counters=True)})
    stored = msgspec.msgpack.decode(
        gzip.decompress((ROOT / f"tests/fixtures/kafka/v1/{name}.msgpack.gz").read_bytes())
    )
    settings = pipeline.settings
    pipeline.create(settings.state_topic, cleanup_policy="compact")
    pipeline.create(settings.progress_topic, 1, cleanup_policy="compact")
    pipeline.configure(settings.input, retention_ms=-1, message_timestamp_after_max_ms=2**62)
    [described] = pipeline.admin.describe_topics([settings.input])
    owner = {"group": settings.group, "input": settings.input, "input_id": str(described["topic_id"])}
    for part, topic in (
        ("input", settings.input),
        ("state", settings.state_topic),
        ("progress", settings.progress_topic),
    ):
        for record in stored[part]:
            value = record["value"]
            if record["key"] == b"manifest":
                value = json.dumps(json.loads(value) | owner).encode()
            when = record["timestamp"] if part == "input" else None
            pipeline.producer.send(
                topic, value, record["key"], partition=record["partition"], timestamp_ms=when
            )
    pipeline.producer.flush()
    pipeline.run(model)

    results = pipeline.results()
    answered = [(result["partition"], result["offset"]) for result in results]
    answered += [letter[:2] for letter in pipeline.dead_letters()]
    records = ((record["partition"], record["offset"]) for record in stored["input"])
    assert sorted(answered) == [
        (number, offset) for number, offset in records if offset >= stored["committed"][number]
    ]
    # StreamLOF's recipe may improve, but its keys must all have their own models.
    same = ("partition", "offset", "ready", "model", *("score", "is_outlier") * (name == "lof"))
    assert [[r[field] for field in same] for r in results] == [
        [r[field] for field in same] for r in stored["results"]
    ]
    pipeline.feed(100)
    pipeline.run(model)
    assert len(pipeline.results()) == len(results) + 100


def test_records_sent_in_bulk_all_arrive_in_order_or_raise(pipeline):
    topic, rng = pipeline.settings.output, random.Random(0)
    pipeline.create(topic, 2, max_message_bytes=20_000)
    sent = [Message(topic, rng.randbytes(rng.randrange(600)), b"%d" % n, None, n % 2) for n in range(3000)]
    send_all(pipeline.producer, sent)
    assert [(r.value, r.key) for r in pipeline.read(topic)] == [m[1:3] for m in sent[::2] + sent[1::2]]
    with pytest.raises(errors.MessageSizeTooLargeError):
        send_all(pipeline.producer, [*sent[:20], Message(topic, rng.randbytes(30_000), None, None, 0)])
