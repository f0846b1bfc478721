"""Settings, security files and the command's import, none of which needs a broker."""

import subprocess
import sys

import pytest
from streamlof_kafka import ServiceError, Settings
from streamlof_kafka.security import client_options, read_properties

BASE = {"bootstrap_servers": "broker:9092", "input": "events", "output": "scores", "group": "fraud"}
LOGIN = {"sasl.username": "scorer", "sasl.password": "s3cret"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"output": "events"}, "read its own output"),
        ({"alerts": "events"}, "read its own output"),
        ({"dead_letters": "events"}, "read its own output"),
        ({"state": "events"}, "read its own output"),
        ({"alerts": "scores"}, "both the output and the alerts"),
        ({"group": "fraud team"}, "cannot name the dead-letter topic"),
        ({"group": ""}, "needs a name"),
        ({"bootstrap_servers": "sasl://scorer:s3cret@broker:9092"}, "must be HOST:PORT"),
        ({"bootstrap_servers": "broker:99999"}, "must be HOST:PORT"),
        ({"session_timeout": 0}, "session timeout"),
    ],
)
def test_impossible_settings(change, message):
    with pytest.raises(ServiceError, match=message) as refusal:
        Settings(**BASE | change)
    assert "s3cret" not in str(refusal.value)


def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path):
    path = tmp_path / "client.properties"
    path.write_bytes(b"\xef\xbb\xbf# login\r\n\r\nsasl.mechanisms = plain\r\nsasl.password=a=b#c \r\n")
    assert read_properties(path) == {"sasl.mechanism": "plain", "sasl.password": "a=b#c"}


@pytest.mark.parametrize(
    "line", ["s3cret", "s3cret=", "sasl.pasword=s3cret", "sasl.password s3cret", 'sasl.password="s3cret"']
)
def test_a_bad_line_is_named_by_number_only(tmp_path, line):
    path = tmp_path / "client.properties"
    path.write_text(f"sasl.username=scorer\n{line}\n")
    with pytest.raises(ServiceError, match="line 2") as refusal:
        read_properties(path)
    assert "s3cret" not in str(refusal.value).replace(str(path), "")


def test_a_password_implies_tls_and_the_environment_wins(monkeypatch):
    monkeypatch.setenv("STREAMLOF_KAFKA_SASL_PASSWORD", "newer")
    options = client_options(LOGIN)
    assert (options["security_protocol"], options["sasl_plain_password"]) == ("SASL_SSL", "newer")
    assert options["ssl_context"].check_hostname


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        (LOGIN | {"security.protocol": "PLAINTEXT"}, "ignores them"),
        (LOGIN | {"sasl.mechanism": "s3cret"}, "must be one of PLAIN"),
        ({"sasl.username": "scorer"}, "STREAMLOF_KAFKA_SASL_PASSWORD"),
        ({"ssl.ca.location": "no-such-file.pem"}, "ssl.ca.location"),
        ({"ssl.certificate.location": __file__}, "client's PEM certificate"),
        ({"password": "s3cret"}, "only security settings"),
    ],
)
def test_security_settings_that_do_not_fit(properties, message):
    with pytest.raises(ServiceError, match=message) as refusal:
        client_options(properties)
    assert "s3cret" not in str(refusal.value)


def test_without_the_extra_the_command_has_help_and_says_what_to_install():
    program = "import sys; sys.modules.update(kafka=None, numpy=None); from streamlof.cli import main; main()"
    command = [sys.executable, "-c", program, "kafka"]
    assert (
        "--bootstrap-servers" in subprocess.run([*command, "--help"], capture_output=True, text=True).stdout
    )
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in BASE.items()]
    done = subprocess.run([*command, *flags], capture_output=True, text=True)
    assert done.returncode == 1
    assert 'pip install ".[kafka]"' in done.stderr
