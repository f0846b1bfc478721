"""kafka-python's options for a protocol and a SASL mechanism."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import ServiceError
from .properties import resolve, variable
from .tls import tls_context

_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_PASSWORD = ("sasl.username", "sasl.password")
_CLIENT_CREDENTIALS = tuple(
    f"sasl.oauthbearer.{name}" for name in ("token.endpoint.url", "client.id", "client.secret")
)
_NEEDS = {
    "PLAIN": _PASSWORD,
    "SCRAM-SHA-256": _PASSWORD,
    "SCRAM-SHA-512": _PASSWORD,
    "OAUTHBEARER": _CLIENT_CREDENTIALS,
    "AWS_MSK_IAM": (),
}
# At DEBUG these print the client's settings and every byte it sends, the password included.
_REVEALING_LOGGERS = ("kafka.admin.client", "kafka.net.connection", "kafka.protocol.parser")


def client_options(properties: Mapping[str, str], servers: Sequence[str] = ()) -> dict[str, Any]:
    """The options for these properties, overridden by `STREAMLOF_KAFKA_*` variables."""
    given = resolve(properties)
    families = {name.partition(".")[0] for name in given}
    # A password travels unencrypted only where that was asked for by name.
    implied = "SASL_SSL" if "sasl" in families else "SSL" if "ssl" in families else "PLAINTEXT"
    protocol = _choice(given, "security.protocol", _PROTOCOLS, implied)
    for family in ("sasl", "ssl"):
        if family in families and family.upper() not in protocol:
            raise ServiceError(
                f"{family}.* settings are given, but security.protocol {protocol} ignores them"
            )
    options: dict[str, Any] = {
        "security_protocol": protocol,
        "client_id": given.get("client.id", "streamlof"),
    }
    if "SSL" in protocol:
        options["ssl_context"] = tls_context(given)
    if "SASL" in protocol:
        options |= _sasl_options(given, protocol, servers)
        for name in _REVEALING_LOGGERS:
            logging.getLogger(name).addFilter(_above_debug)
    return options


def _sasl_options(given: Mapping[str, str], protocol: str, servers: Sequence[str]) -> dict[str, Any]:
    implied = "OAUTHBEARER" if _CLIENT_CREDENTIALS[0] in given else "PLAIN"
    mechanism = _choice(given, "sasl.mechanism", tuple(_NEEDS), implied)
    for name in _NEEDS[mechanism]:
        if name not in given:
            raise ServiceError(f"{mechanism} needs {name}, in the client config or as {variable(name)}")
    options: dict[str, Any] = {"sasl_mechanism": mechanism}
    if mechanism == "OAUTHBEARER":
        from .oauth import ClientCredentials

        options["sasl_oauth_token_provider"] = ClientCredentials(given)
    elif mechanism == "AWS_MSK_IAM":
        from .msk import use_iam

        if protocol != "SASL_SSL":
            raise ServiceError("AWS_MSK_IAM needs the security.protocol SASL_SSL")
        use_iam(servers)
    else:
        options["sasl_plain_username"], options["sasl_plain_password"] = (given[name] for name in _PASSWORD)
    return options


def _choice(given: Mapping[str, str], name: str, choices: tuple[str, ...], default: str) -> str:
    value = given.get(name, default).upper()
    if value not in choices:
        raise ServiceError(f"{name} must be one of {', '.join(choices)}")
    return value


def _above_debug(record: logging.LogRecord) -> bool:
    return record.levelno > logging.DEBUG
