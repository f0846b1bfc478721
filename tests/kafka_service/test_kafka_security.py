"""TLS, SASL, permissions, and what is said when one of them is wrong."""

import logging
import os
import socket

import pytest
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ResourcePattern,
    ResourceType,
    UserScramCredentialUpsertion,
)
from kafka.admin import ACLResourcePatternType as Pattern
from kafka_harness import PASSWORD, wait_until
from streamlof_kafka import ScoringService, ServiceError, Settings

pytestmark = pytest.mark.kafka


def login(broker, user="scorer", **more):
    security = {"ssl.ca.location": str(broker.certificate), "sasl.username": user, "sasl.password": PASSWORD}
    return {"bootstrap_servers": f"127.0.0.1:{broker.listeners['SASL_SSL']}", "security": security | more}


def test_sasl_over_tls_from_a_file_and_the_environment(local_pipeline, local_broker, tmp_path):
    pipeline, config = local_pipeline, tmp_path / "client.properties"
    config.write_text(f"# scorer\nssl.ca.location={local_broker.certificate}\nsasl.username=scorer\n")
    address = login(local_broker)["bootstrap_servers"]

    def start(password):
        env = {**os.environ, "STREAMLOF_KAFKA_SASL_PASSWORD": password}
        return pipeline.start("--verbose", f"--client-config={config}", env=env, bootstrap_servers=address)

    pipeline.feed(200, bad=0.05)
    wrong, right = start("not-" + PASSWORD), start(PASSWORD)
    wait_until(pipeline.caught_up, "the results")
    right.terminate()
    pipeline.assert_each_answered_once()
    assert wrong.exit_code() == 1
    assert "login: check the SASL username, password" in wrong.lines[-1]
    assert PASSWORD not in wrong.log + right.log


def test_debug_logs_hold_no_password(local_pipeline, local_broker, caplog):
    caplog.set_level(logging.DEBUG)
    service = local_pipeline.run(**login(local_broker))
    assert any(record.name.startswith("kafka.") for record in caplog.records)
    assert PASSWORD not in caplog.text + repr(service.settings)


def test_scram(local_pipeline, local_broker):
    credential = UserScramCredentialUpsertion("scorer", "SCRAM-SHA-512", PASSWORD)
    local_pipeline.admin.alter_user_scram_credentials([credential])
    local_pipeline.feed(20)
    local_pipeline.run(**login(local_broker, **{"sasl.mechanism": "scram-sha-512"}))
    local_pipeline.assert_each_answered_once()


def test_a_client_certificate(local_pipeline, local_broker):
    certificate, key = str(local_broker.certificate), str(local_broker.key)
    security = {
        "ssl.ca.location": certificate,
        "ssl.certificate.location": certificate,
        "ssl.key.location": key,
    }
    local_pipeline.feed(20)
    local_pipeline.run(bootstrap_servers=f"127.0.0.1:{local_broker.listeners['SSL']}", security=security)
    local_pipeline.assert_each_answered_once()


def test_an_unknown_certificate_is_refused(local_pipeline, local_broker):
    with pytest.raises(ServiceError, match=r"not trusted.*ssl\.ca\.location"):
        local_pipeline.run(**login(local_broker, **{"ssl.ca.location": ""}))


def test_each_missing_permission_is_named_and_those_documented_suffice(local_pipeline, local_broker):
    pipeline = local_pipeline

    def allow(resource, *operations):
        pattern = ResourcePattern(resource, pipeline.settings.group, Pattern.PREFIXED)
        acls = [
            ACL("User:guest", "*", ACLOperation[name], ACLPermissionType.ALLOW, pattern)
            for name in operations
        ]
        assert not pipeline.admin.create_acls(acls)["failed"]

    def refused(message):
        with pytest.raises(ServiceError, match=message):
            pipeline.run(**login(local_broker, "guest"))

    pipeline.feed(20)
    refused("needs Read on the input")
    allow(ResourceType.TOPIC, "READ")
    refused("needs the DescribeConfigs permission")
    allow(ResourceType.TOPIC, "DESCRIBE_CONFIGS")
    refused(r"cannot create the topic .* create it with 3 partition")
    allow(ResourceType.TOPIC, "CREATE")
    refused("needs Read on the group")
    allow(ResourceType.GROUP, "READ")
    refused("needs Write on the transactional ids")
    allow(ResourceType.TRANSACTIONAL_ID, "WRITE")
    refused("Write on the other topics")
    allow(ResourceType.TOPIC, "WRITE")
    pipeline.run(**login(local_broker, "guest"))
    pipeline.assert_each_answered_once()


def test_an_address_where_no_broker_listens():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{held.getsockname()[1]}"
        service = ScoringService(Settings(bootstrap_servers=address, input="in", output="out", group="g"))
        with pytest.raises(ServiceError, match=f"cannot reach Kafka at {address}.*check the address"):
            service.run()
        assert not service.metrics.healthy
