import os
import shutil
import subprocess
from contextlib import closing

import pytest
from kafka_harness import PASSWORD, Pipeline
from streamlof_kafka.local_broker import LocalBroker, free_port


@pytest.fixture(scope="session")
def java(unavailable):
    if missing := [name for name in ("java", "keytool", "mvn", "openssl") if not shutil.which(name)]:
        unavailable(f"brokers, registries and their certificates need {' and '.join(missing)}")


@pytest.fixture(scope="session")
def local_broker(tmp_path_factory, java):
    """A broker that tests may restart, with ports for plain text, SASL over TLS, and mutual TLS."""
    folder = tmp_path_factory.mktemp("broker")
    key, certificate, both = folder / "key.pem", folder / "certificate.pem", folder / "both.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=scorer -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    both.write_text(key.read_text() + certificate.read_text())
    listeners = {"SASL_SSL": free_port(), "SSL": free_port()}
    security = "org.apache.kafka.common.security"
    properties = {
        "group.min.session.timeout.ms": "1000",
        "log.cleaner.backoff.ms": "500",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": both,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificate,
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
        # With no validator named, the broker takes unsigned tokens, and still checks their expiry.
        "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": f"{security}.oauthbearer."
        'OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";',
        "listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms": "60000",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": f"{security}.plain.PlainLoginModule required "
        f'user_scorer="{PASSWORD}" user_guest="{PASSWORD}";',
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{security}.scram.ScramLoginModule "
        "required;",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:scorer;User:CN=scorer",
    }
    with LocalBroker(folder, listeners=listeners, properties=properties) as broker:
        broker.listeners, broker.key, broker.certificate = listeners, key, certificate
        yield broker


@pytest.fixture
def local_pipeline(local_broker):
    with closing(Pipeline(local_broker.address, session_timeout=3)) as pipeline:
        yield pipeline


@pytest.fixture
def pipeline(request):
    """Fresh topics on the broker named in STREAMLOF_TEST_KAFKA, or else on the local one."""
    if address := os.environ.get("STREAMLOF_TEST_KAFKA"):
        with closing(Pipeline(address, session_timeout=6)) as pipeline:
            yield pipeline
    else:
        yield request.getfixturevalue("local_pipeline")


@pytest.fixture
def made_up_aws(monkeypatch):
    """Made-up keys, and nowhere else for botocore to look: no files, no container and no metadata service."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "MADEUPKEY")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made/up+secret")
    return monkeypatch
