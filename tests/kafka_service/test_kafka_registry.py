"""Avro, Protobuf and JSON Schema through a real registry, and a registry that is away or refuses."""

import base64
import json
import time
from datetime import datetime
from decimal import Decimal
from urllib.parse import urlsplit

import httpx2
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import SerializationContext
from kafka_harness import PASSWORD, metric, wait_until
from local_registry import http_server, real_registry
from streamlof_kafka import ServiceError

from streamlof import Fields, StreamLOF

pytestmark = pytest.mark.kafka

MONEY = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}
FIRST = [
    {"name": "time", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    {"name": "amount", "type": MONEY},
    {"name": "merchant", "type": ["null", "string"]},
]
EVOLVED = [{"name": "lat", "type": ["null", "double"], "default": None}, *FIRST]


@pytest.fixture(scope="module")
def registry(java):
    with real_registry() as url:
        yield url


def avro(registry, topic, fields):
    schema = json.dumps({"type": "record", "name": "Payment", "fields": fields})
    serializer = AvroSerializer(SchemaRegistryClient({"url": registry}), schema)

    def serialize(event):
        typed = {"time": datetime.fromisoformat(event["time"]), "amount": Decimal(f"{event['amount']:.2f}")}
        return serializer(event | typed, SerializationContext(topic, "value"))

    return serialize


def events(pipeline, count, *names):
    for _, value in pipeline.cards(count):
        event = {name: json.loads(value)[name] for name in ("time", "amount", "merchant", *names)}
        yield event | {"amount": event["amount"] or 0}


def test_avro_and_json_schema_that_evolve_score_as_plain_json_does(pipeline, registry):
    topic = pipeline.settings.input
    old, new = list(events(pipeline, 300)), list(events(pipeline, 300, "lat"))
    new.append(new[-1] | {"amount": 9000.25})
    described = json.dumps(
        {"title": "Payment", "type": "object", "properties": {"amount": {"type": "number"}}}
    )
    with_json_schema = JSONSerializer(described, SchemaRegistryClient({"url": registry}))
    values = (
        [json.dumps(event).encode() for event in old + new],
        [*map(avro(registry, topic, FIRST), old), *map(avro(registry, topic, EVOLVED), new)],
        [with_json_schema(event, SerializationContext(f"{topic}-json", "value")) for event in old + new],
    )
    for partition, encoded in enumerate(values):
        pipeline.send([(b"c1", value) for value in encoded], partition)
    pipeline.run(StreamLOF(fields=Fields(time="time")), schema_registry=registry)

    results = [
        [(r["score"], r["event"]) for r in pipeline.results() if r["partition"] == n] for n in range(3)
    ]
    assert results[0] == results[1] == results[2]
    assert [event for _, event in results[1]] == old + new
    last = [alert for alert in pipeline.results(pipeline.settings.alerts) if alert["offset"] == 600]
    assert [alert["reasons"][0]["observed"] for alert in last] == [9000.25] * 3


def test_protobuf_that_the_registry_gives_as_source(pipeline, registry):
    source = 'syntax = "proto3"; package shop; message Payment { int64 cents = 1; string merchant = 2; }'
    subject = f"{registry}/subjects/{pipeline.settings.input}-value/versions"
    answer = httpx2.post(subject, json={"schema": source, "schemaType": "PROTOBUF"})
    frame = b"\0" + answer.json()["id"].to_bytes(4) + b"\0"
    pipeline.send([(b"c1", frame + b"\x08\xac\x02\x12\x04fuel"), (b"c1", frame)])
    pipeline.run(schema_registry=registry)
    assert [result["event"] for result in pipeline.results()] == [
        {"cents": 300, "merchant": "fuel"},
        {"cents": 0, "merchant": ""},
    ]


def test_a_registry_that_is_away_is_waited_for_and_a_wrong_login_stops(pipeline, registry, caplog):
    status, asked = [503], []

    def proxy(request):
        asked.append(time.monotonic())
        if (
            request.headers["Authorization"]
            != "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode()
        ):
            return 401, {}
        if status[0] != 200:
            return status[0], "not here"
        answer = httpx2.get(registry + urlsplit(request.path).path)
        return answer.status_code, answer.json()

    pipeline.feed(30)
    serialize = avro(registry, pipeline.settings.input, FIRST)
    pipeline.send([(b"c1", serialize(event)) for event in events(pipeline, 30)], partition=0)
    pipeline.feed(30)
    with http_server(proxy) as url:
        with pytest.raises(ServiceError, match=r"refused the login.*basic\.auth\.user\.info"):
            pipeline.run(schema_registry=url)
        with pipeline.running(
            schema_registry=url, security={"basic.auth.user.info": f"me:{PASSWORD}"}
        ) as service:
            for status[0] in (503, 404):
                before = len(asked)
                wait_until(lambda before=before: len(asked) >= before + 2, "the service to ask again")
                assert metric(service, "trouble", cause="registry") == 1
                assert not service.metrics.healthy
            ends = pipeline.ends(pipeline.sources)
            wait_until(
                lambda: all(pipeline.committed().get(p) == ends[p] for p in pipeline.sources[1:]), "others"
            )
            status[0] = 200
            wait_until(lambda: service.metrics.healthy, "good health")
    assert len(pipeline.results()) == 90
    pipeline.assert_each_answered_once()
    assert caplog.text.count("Not scoring: the schema registry") == 1
    assert PASSWORD not in caplog.text


def test_an_unknown_schema_is_a_dead_letter_and_stays_unlearnt_on_a_replay(pipeline):
    known = {1}

    def registry(request):
        if int(urlsplit(request.path).path.rpartition("/")[2]) in known:
            return 200, {"schemaType": "JSON", "schema": "{}"}
        return 404, {"error_code": 40403}

    def send(schema, count, partitions):
        for _, value in list(pipeline.cards(count)):
            for partition in partitions:
                framed = b"\0" + schema.to_bytes(4) + value
                pipeline.producer.send(
                    pipeline.settings.input, framed, b"c1", partition=partition, timestamp_ms=1
                )
        pipeline.producer.flush()

    with http_server(registry) as url:
        send(1, 60, (0, 1))
        send(2, 40, (0,))
        instance = pipeline.start(f"--schema-registry={url}", "--checkpoint-interval=1h")
        wait_until(lambda: len(pipeline.committed()) == 3 and pipeline.caught_up(), "the results")
        send(2, 40, (0,))
        wait_until(pipeline.caught_up, "the results")
        instance.kill()
        known.add(2)
        send(1, 30, (0, 1))
        pipeline.run(schema_registry=url)
    pipeline.assert_each_answered_once()
    assert [facts["reason"] for _, _, facts, _, _ in pipeline.dead_letters()] == [
        "the registry has no schema 2"
    ] * 80
    scores = [result["score"] for result in pipeline.results()]
    assert scores[:90] == scores[90:]
    assert all(scores[60:90])


def test_framed_records_without_a_registry_stop_the_service(pipeline):
    pipeline.send([(b"c1", b"\0\0\0\0\0 stray bytes"), (b"c1", b"\0\0\x01\x86\xa1\x02a")], partition=0)
    with pytest.raises(ServiceError, match=r"offset 1 of partition 0 .* --schema-registry URL"):
        pipeline.run()
    assert not pipeline.dead_letters()
