"""A service that scores nothing says so, and says why."""

import json
import logging

import httpx2
import pytest
from kafka_harness import metric, wait_until
from streamlof_kafka.local_broker import free_port

from streamlof import Fields, PerKey, StreamLOF

pytestmark = pytest.mark.kafka


def test_a_misspelt_feature_is_named(pipeline, caplog):
    port = free_port()
    pipeline.feed(100)
    with pipeline.running(StreamLOF(fields=Fields(features=["amout"])), metrics_port=port) as service:
        wait_until(lambda: metric(service, "blank_total") == 100 and service.metrics.alive, "the results")
        health, live = (httpx2.get(f"http://127.0.0.1:{port}/{path}") for path in ("health", "live"))
    assert (health.status_code, live.status_code) == (503, 200)
    for text in (health.text, caplog.text):
        assert "had nothing to judge. No record has had the feature 'amout'" in text
    assert metric(service, "unready_total") == 100
    assert metric(service, "trouble", cause="unscored") == 1
    assert all(result["blank"] and not result["ready"] for result in pipeline.results())


def test_dead_letters_are_explained_once_without_values_and_health_returns(pipeline, caplog):
    caplog.set_level(logging.INFO, "streamlof_kafka")
    with pipeline.running(StreamLOF(fields=Fields(numeric=["amount"]))) as service:
        pipeline.feed(600)
        wait_until(lambda: metric(service, "results_total") == 600 and service.metrics.healthy, "good health")
        for count in (300, 600):
            pipeline.send([(b"s3cret", b'{"amount": "s3cret"}'), (b"s3cret", b"s3cret")] * 150)
            wait_until(lambda count=count: metric(service, "dead_letters_total") == count, "the dead letters")
        wait_until(lambda: not service.metrics.healthy, "bad health")
        pipeline.feed(100)
        wait_until(lambda: service.metrics.healthy, "good health")
    [warning] = [line for line in caplog.messages if line.startswith("Not scoring")]
    assert "because of the field 'amount'" in warning
    assert "because the value is not a JSON object" in warning
    assert "s3cret" not in caplog.text
    assert caplog.text.count("'amount' is number") == 1


def test_keys_that_never_get_ready_are_noticed(pipeline, caplog):
    pipeline.send((None, json.dumps({"order": n, "amount": n % 7}).encode()) for n in range(1000))
    service = pipeline.run(PerKey(StreamLOF(), "order", fallback=False))
    assert metric(service, "trouble", cause="unscored") == 1
    assert "models that are not ready" in caplog.text


def test_a_key_that_is_spread_over_partitions_is_reported_once(pipeline, caplog):
    for partition in range(3):
        pipeline.send([(None, b'{"card": "s3cret", "amount": 1}')], partition)
    pipeline.run(group=f"{pipeline.settings.group}-without-keys")
    assert "One key has records in" not in caplog.text
    pipeline.run(PerKey(StreamLOF(), "card"))
    assert caplog.text.count("One key has records in") == 1
    assert "s3cret" not in caplog.text
