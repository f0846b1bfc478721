"""Client settings, from a file of librdkafka's or Java's kind and from the environment."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import javaproperties

from ..errors import ServiceError

log = logging.getLogger(__name__)

# A backslash is an escape in these alone: librdkafka's files, whose names the rest are, have no escapes.
_JAVA = (
    "sasl.jaas.config",
    "ssl.truststore.location",
    "ssl.truststore.password",
    "ssl.truststore.certificates",
    "ssl.keystore.location",
    "ssl.keystore.password",
    "schema.registry.ssl.truststore.location",
    "schema.registry.ssl.truststore.password",
    "schema.registry.ssl.keystore.location",
    "schema.registry.ssl.keystore.password",
)
_PEM_FILES = ("ssl.ca.location", "ssl.certificate.location", "ssl.key.location", "ssl.key.password")
_NO_SECRETS = ("bootstrap.servers", "schema.registry.url", "sasl.oauthbearer.token.endpoint.url")
PROPERTIES = (
    *_NO_SECRETS,
    "client.id",
    "compression.type",
    "session.timeout.ms",
    "security.protocol",
    "sasl.mechanism",
    "sasl.username",
    "sasl.password",
    "sasl.oauthbearer.client.id",
    "sasl.oauthbearer.client.secret",
    "sasl.oauthbearer.scope",
    "sasl.oauthbearer.extensions",
    "https.ca.location",
    "basic.auth.user.info",
    "bearer.auth.token",
    *_PEM_FILES,
    *(f"schema.registry.{name}" for name in _PEM_FILES),
    *_JAVA,
)
_ALIASES = {
    "sasl.mechanisms": "sasl.mechanism",
    "metadata.broker.list": "bootstrap.servers",
    "compression.codec": "compression.type",
    "schema.registry.basic.auth.user.info": "basic.auth.user.info",
    "sasl.oauthbearer.client.credentials.client.id": "sasl.oauthbearer.client.id",
    "sasl.oauthbearer.client.credentials.client.secret": "sasl.oauthbearer.client.secret",
}
# An unknown name that is about security is refused, since a misspelt one could weaken the connection.
_ABOUT_SECURITY = re.compile(r"(schema\.registry\.)?(sasl|ssl|security|basic|bearer)\.")
_NEEDLESS = re.compile(
    r"(schema\.registry\.)?(ssl\.(protocol|enabled\.protocols|endpoint\.identification\.algorithm"
    r"|(trust|key)store\.type)|(basic|bearer)\.auth\.credentials\.source)"
    r"|sasl\.(login\..+|client\.callback\.handler\.class|oauthbearer\.method)"
)
_OF_OTHER_CLIENTS = re.compile(r"[a-z]+(\.[a-z0-9]+)+|acks|retries|debug")

_JAAS_OPTION = re.compile(r"""([\w.]+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|([^\s;"']+))""")
_JAAS_NAMES = {
    "username": "sasl.username",
    "password": "sasl.password",
    "clientId": "sasl.oauthbearer.client.id",
    "clientSecret": "sasl.oauthbearer.client.secret",
    "scope": "sasl.oauthbearer.scope",
    "oauth.client.id": "sasl.oauthbearer.client.id",
    "oauth.client.secret": "sasl.oauthbearer.client.secret",
    "oauth.scope": "sasl.oauthbearer.scope",
    "oauth.token.endpoint.uri": "sasl.oauthbearer.token.endpoint.url",
}
_JAAS_MODULES = {
    "PlainLoginModule": "PLAIN",
    "ScramLoginModule": "",  # there are two, so sasl.mechanism must say
    "OAuthBearerLoginModule": "OAUTHBEARER",
    "IAMLoginModule": "AWS_MSK_IAM",
}


def read_properties(path: Path) -> dict[str, str]:
    """The settings in a file of `name=value` lines. Those that only other clients have are left out."""
    properties, unused = {}, []
    for number, line in _lines(path):
        name, equals, value = (part.strip() for part in line.partition("="))
        name = _ALIASES.get(name, name)
        if equals and name in PROPERTIES:
            if re.fullmatch(r"([\"']).*\1", value):
                raise ServiceError(
                    f"{path}, line {number}: remove the quotes, or if they belong, set {variable(name)}"
                )
            try:
                escaped = name in _JAVA or name in _NO_SECRETS
                properties[name] = javaproperties.unescape(value) if escaped else value
            except ValueError:
                raise ServiceError(f"{path}, line {number}: write each backslash twice") from None
        elif equals and _is_harmless(name):
            unused.append(name)
        else:
            raise ServiceError(
                f"{path}, line {number}: expected NAME=VALUE for one of {', '.join(PROPERTIES)}"
            )
    if unused:
        log.info("These settings in %s have no effect here: %s", path, ", ".join(unused))
    return properties


def resolve(properties: Mapping[str, str]) -> dict[str, str]:
    """The settings in force: those of `sasl.jaas.config`, under the others, under the environment's."""
    properties = {_ALIASES.get(name, name): value for name, value in properties.items()}
    if not all(name in PROPERTIES or _is_harmless(name) for name in properties):
        raise ServiceError(f"the only security settings are {', '.join(PROPERTIES)}")
    merged = {name: os.environ.get(variable(name)) or properties.get(name) for name in PROPERTIES}
    given = {name: value for name, value in merged.items() if value}
    if jaas := given.pop("sasl.jaas.config", None):
        given = _read_jaas(jaas) | given
        if not given["sasl.mechanism"]:
            raise ServiceError("ScramLoginModule needs a sasl.mechanism: SCRAM-SHA-256 or SCRAM-SHA-512")
    return given


def variable(name: str) -> str:
    return "STREAMLOF_KAFKA_" + name.upper().replace(".", "_")


def _is_harmless(name: str) -> bool:
    return bool((_NEEDLESS if _ABOUT_SECURITY.match(name) else _OF_OTHER_CLIENTS).fullmatch(name))


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Numbered lines without comments. One of Java's goes on in the next if it ends in a backslash."""
    try:
        lines = enumerate(map(str.strip, path.read_text(encoding="utf-8-sig").splitlines()), start=1)
    except UnicodeDecodeError:
        raise ServiceError(f"{path} is not UTF-8 text") from None
    for number, line in lines:
        if line and line[0] not in "#!":
            while line.startswith(_JAVA + _NO_SECRETS) and (len(line) - len(line.rstrip("\\"))) % 2:
                line = line[:-1] + next(lines, (0, ""))[1]
            yield number, line


def _read_jaas(text: str) -> dict[str, str]:
    entry = re.fullmatch(r"\s*[\w.]*?(\w+)\s+(?i:required|requisite|sufficient|optional)\b(.*)", text, re.S)
    if not entry or entry[1] not in _JAAS_MODULES or _JAAS_OPTION.sub("", entry[2]).strip() not in ("", ";"):
        raise ServiceError(
            'sasl.jaas.config must be MODULE required NAME="VALUE" ...; '
            f"with one of the modules {', '.join(_JAAS_MODULES)}"
        )
    found, extensions = {"sasl.mechanism": _JAAS_MODULES[entry[1]]}, []
    for name, *spellings in _JAAS_OPTION.findall(entry[2]):
        value = re.sub(r"\\(.)", r"\1", "".join(spellings))
        if name in _JAAS_NAMES:
            found[_JAAS_NAMES[name]] = value
        elif name.startswith("extension_"):
            extensions.append(f"{name.removeprefix('extension_')}={value}")
        elif name not in ("serviceName", "awsDebugCreds"):
            hint = ": choose the AWS profile or role with AWS_PROFILE" if name.startswith("aws") else ""
            raise ServiceError(f"sasl.jaas.config has the option {name}, which is not supported{hint}")
    return found | ({"sasl.oauthbearer.extensions": ",".join(extensions)} if extensions else {})
