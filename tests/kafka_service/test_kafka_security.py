"""TLS, SASL, permissions, and what is said when one of them is wrong."""

import base64
import json
import logging
import os
import socket
import time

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
from kafka_harness import PASSWORD, metric, wait_until
from local_registry import http_server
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


def test_a_java_client_file_names_the_brokers_and_the_login(local_pipeline, local_broker, tmp_path):
    config = tmp_path / "client.properties"
    config.write_text(
        f"bootstrap.servers=SASL_SSL://{login(local_broker)['bootstrap_servers']}\n"
        "security.protocol=SASL_SSL\nacks=all\ncompression.type=gzip\nssl.truststore.type=PEM\n"
        f"ssl.truststore.location={local_broker.certificate}\n"
        "sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \\\n"
        f"  username='scorer' password='{PASSWORD}';\n"
    )
    local_pipeline.feed(20)
    instance = local_pipeline.start(f"--client-config={config}", bootstrap_servers="")
    wait_until(local_pipeline.caught_up, "the results")
    instance.terminate()
    local_pipeline.assert_each_answered_once()
    assert "no effect here: acks" in instance.log


def test_oauth_tokens_are_renewed_and_each_refusal_is_explained(local_pipeline, local_broker, caplog):
    pipeline, life, tokens = local_pipeline, [4], []

    def endpoint(request):
        if (
            request.headers["Authorization"]
            != "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode()
        ):
            return 401, {"error": "invalid_client"}
        assert request.body == "grant_type=client_credentials&scope=kafka"
        parts = ({"alg": "none"}, {"sub": "scorer", "iat": time.time() - 60, "exp": time.time() + life[0]})
        tokens.append(
            "".join(
                base64.urlsafe_b64encode(json.dumps(p).encode()).decode().rstrip("=") + "." for p in parts
            )
        )
        return 200, {"access_token": tokens[-1], "expires_in": "4"}

    caplog.set_level(logging.DEBUG)
    with http_server(endpoint) as url:

        def oauth(secret):
            given = {"token.endpoint.url": url, "client.id": "me", "client.secret": secret, "scope": "kafka"}
            return login(local_broker, **{f"sasl.oauthbearer.{name}": value for name, value in given.items()})

        with pipeline.running(**oauth(PASSWORD)) as service:
            wait_until(lambda: service.metrics.healthy, "the service to start")
            first = len(tokens)
            wait_until(lambda: len(tokens) >= first + 2, "the first token to expire")
            pipeline.feed(20)
        assert metric(service, "recoveries_total") == 0
        pipeline.assert_each_answered_once()
        with pytest.raises(ServiceError, match=r"token endpoint gave no token \(HTTP status 401\)"):
            pipeline.run(**oauth("wrong"))
        life[0] = -10
        with pytest.raises(ServiceError, match="token's issuer, audience and expiry"):
            pipeline.run(**oauth(PASSWORD))
    assert not any(secret in caplog.text for secret in (PASSWORD, *tokens))


def test_a_broker_without_iam_says_so(local_pipeline, local_broker, made_up_aws):
    made_up_aws.setenv("AWS_REGION", "eu-west-1")
    with pytest.raises(ServiceError, match=r"offer.* AWS_MSK_IAM"):
        local_pipeline.run(**login(local_broker, **{"sasl.mechanism": "AWS_MSK_IAM"}))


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
