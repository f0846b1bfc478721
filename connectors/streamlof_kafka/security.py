"""TLS and SASL settings, from a properties file and the environment. No message here repeats a value."""

import logging
import os
import re
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .errors import ServiceError

# The names are librdkafka's, which most hosted services hand out.
PROPERTIES = (
    "security.protocol",
    "sasl.mechanism",
    "sasl.username",
    "sasl.password",
    "ssl.ca.location",
    "ssl.certificate.location",
    "ssl.key.location",
    "ssl.key.password",
)
_ALIASES = {"sasl.mechanisms": "sasl.mechanism"}
_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
# At DEBUG these print the client's settings and every byte it sends, the password included.
_REVEALING_LOGGERS = ("kafka.admin.client", "kafka.net.connection", "kafka.protocol.parser")


def read_properties(path: Path) -> dict[str, str]:
    """The `name=value` lines of a file. Blank lines and those that start with # are skipped."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise ServiceError(f"{path} is not UTF-8 text") from None
    properties = {}
    for number, line in enumerate(lines, start=1):
        name, equals, value = (part.strip() for part in line.partition("="))
        name = _ALIASES.get(name, name)
        if equals and name in PROPERTIES:
            if re.fullmatch(r"([\"']).*\1", value):
                raise ServiceError(
                    f"{path}, line {number}: remove the quotes, or if they belong, set {_variable(name)}"
                )
            properties[name] = value
        elif line.strip() and not name.startswith("#"):
            raise ServiceError(
                f"{path}, line {number}: expected NAME=VALUE for one of {', '.join(PROPERTIES)}"
            )
    return properties


def client_options(properties: Mapping[str, str]) -> dict[str, Any]:
    """kafka-python's options for these properties, overridden by `STREAMLOF_KAFKA_*` variables."""
    if not set(properties) <= set(PROPERTIES):
        raise ServiceError(f"the only security settings are {', '.join(PROPERTIES)}")
    merged = {name: os.environ.get(_variable(name)) or properties.get(name) for name in PROPERTIES}
    given = {name: value for name, value in merged.items() if value}
    families = {name.partition(".")[0] for name in given}
    # A password travels unencrypted only where that was asked for by name.
    implied = "SASL_SSL" if "sasl" in families else "SSL" if "ssl" in families else "PLAINTEXT"
    protocol = _choice(given, "security.protocol", _PROTOCOLS, implied)
    for family in ("sasl", "ssl"):
        if family in families and family.upper() not in protocol:
            raise ServiceError(
                f"{family}.* settings are given, but security.protocol {protocol} ignores them"
            )
    options: dict[str, Any] = {"security_protocol": protocol}
    if "SSL" in protocol:
        options["ssl_context"] = _tls_context(given)
    if "SASL" in protocol:
        for name in ("sasl.username", "sasl.password"):
            if name not in given:
                raise ServiceError(f"{protocol} needs {name}, in the client config or as {_variable(name)}")
        options["sasl_mechanism"] = _choice(given, "sasl.mechanism", _MECHANISMS, "PLAIN")
        options["sasl_plain_username"] = given["sasl.username"]
        options["sasl_plain_password"] = given["sasl.password"]
        for name in _REVEALING_LOGGERS:
            logging.getLogger(name).addFilter(_above_debug)
    return options


def _variable(name: str) -> str:
    return "STREAMLOF_KAFKA_" + name.upper().replace(".", "_")


def _choice(given: Mapping[str, str], name: str, choices: tuple[str, ...], default: str) -> str:
    value = given.get(name, default).upper()
    if value not in choices:
        raise ServiceError(f"{name} must be one of {', '.join(choices)}")
    return value


def _tls_context(given: Mapping[str, str]) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=given.get("ssl.ca.location"))
    except OSError as error:
        raise ServiceError(f"cannot load PEM certificates from ssl.ca.location: {error}") from None
    if "ssl.certificate.location" in given:
        try:
            context.load_cert_chain(
                given["ssl.certificate.location"],
                given.get("ssl.key.location"),
                given.get("ssl.key.password", ""),  # None would prompt on the terminal
            )
        except OSError as error:
            raise ServiceError(
                f"cannot load the client's PEM certificate ({error}): "
                "check ssl.certificate.location, ssl.key.location and ssl.key.password"
            ) from None
    return context


def _above_debug(record: logging.LogRecord) -> bool:
    return record.levelno > logging.DEBUG
