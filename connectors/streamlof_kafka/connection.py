"""The first connection to Kafka, and the cause when it fails."""

import logging
import ssl
from collections.abc import Mapping, Sequence
from typing import Any

from kafka import KafkaAdminClient
from kafka.errors import KafkaError, SaslAuthenticationFailedError, UnsupportedSaslMechanismError

from .security import client_options

CONNECT_SECONDS = 5
REQUEST_SECONDS = 30

_LOGIN_HINTS = {
    "OAUTHBEARER": "check that the broker accepts the token's issuer, audience and expiry",
    "AWS_MSK_IAM": "check that the port offers AWS_MSK_IAM, and the permission kafka-cluster:Connect",
}


def connection_options(servers: Sequence[str], properties: Mapping[str, str]) -> dict[str, Any]:
    """The options that every client shares."""
    return {
        "bootstrap_servers": list(servers),
        "bootstrap_timeout_ms": CONNECT_SECONDS * 1000,
        "request_timeout_ms": REQUEST_SECONDS * 1000,
        "reconnect_backoff_max_ms": 1000,
        # Each transaction may have to wait out the last one's markers, so this is part of the latency.
        "retry_backoff_ms": 10,
        **client_options(properties, servers),
    }


def connect_admin(options: Mapping[str, Any]) -> KafkaAdminClient:
    """Raises a ConnectionError that says why it cannot."""
    causes = _LoggedErrors()
    logger = logging.getLogger("kafka.net")
    logger.addHandler(causes)
    try:
        return KafkaAdminClient(**options)
    except KafkaError as error:
        raise ConnectionError(_diagnosis(options, [error, *causes.errors])) from None
    finally:
        logger.removeHandler(causes)


def _diagnosis(options: Mapping[str, Any], errors: list[BaseException]) -> str:
    where, protocol = ",".join(options["bootstrap_servers"]), options["security_protocol"]
    mechanism = options.get("sasl_mechanism", "")
    check_login = _LOGIN_HINTS.get(mechanism, "check the SASL username, password and mechanism")
    if failure := getattr(options.get("sasl_oauth_token_provider"), "failure", None):
        return failure
    for error in errors:
        if isinstance(error, UnsupportedSaslMechanismError):
            return f"Kafka at {where} does not offer {mechanism} on that port: check sasl.mechanism"
        if isinstance(error, SaslAuthenticationFailedError):
            return f"Kafka at {where} refused the login: {check_login}"
        if isinstance(error, ssl.SSLCertVerificationError) or "CERTIFICATE_VERIFY" in str(error):
            return f"the certificate of Kafka at {where} is not trusted ({error}): check ssl.ca.location"
    # When the refusal and the end of the connection arrive together, the client sees only the second.
    if "SASL" in protocol and any("socket disconnected" in str(error) for error in errors):
        return f"Kafka at {where} hung up at the login: {check_login}, and that the port is {protocol}"
    return (
        f"cannot reach Kafka at {where} ({errors[min(1, len(errors) - 1)]}): "
        f"check the address, and that the port speaks {protocol}"
    )


class _LoggedErrors(logging.Handler):
    """kafka-python retries a refused login until it times out, and gives the cause only to its log."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.errors: list[BaseException] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.errors += [argument for argument in record.args or () if isinstance(argument, BaseException)]
