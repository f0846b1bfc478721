"""Schemas from a registry that speaks Confluent's API."""

import re
import time
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote
from uuid import UUID

import httpx2
import msgspec

from ..errors import RegistryAway, ServiceError, UnknownSchema
from ..security.tls import tls_context

_TIMEOUT_SECONDS = 4
_RETRY_SECONDS = 1
_NO_SUCH_SCHEMA = 40403


class _Reference(msgspec.Struct):
    name: str
    subject: str
    version: int


class _Entry(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str | None = None
    references: list[_Reference] | None = None


class Schema(NamedTuple):
    kind: str  # "AVRO", "PROTOBUF" or "JSON"
    text: str
    imports: dict[str, str]  # all that it refers to, by name, each after its own imports


class Registry:
    """Raises `RegistryAway` for whatever may pass, and then asks nothing for a second."""

    def __init__(self, urls: str, given: Mapping[str, str]) -> None:
        user, colon, password = given.get("basic.auth.user.info", "").partition(":")
        if user and not colon:
            raise ServiceError("basic.auth.user.info must be USER:PASSWORD")
        self._servers = []
        for url in urls.split(","):
            try:
                address = httpx2.URL(url.strip().rstrip("/"))
            except httpx2.InvalidURL:
                address = httpx2.URL()
            if address.scheme not in ("http", "https") or not address.host:
                raise ServiceError("the schema registry must be a URL that starts with https:// or http://")
            # The login leaves the address, which is logged.
            user, password = (address.username, address.password) if address.username else (user, password)
            self._servers.append(str(address.copy_with(userinfo=b"")))
        token = given.get("bearer.auth.token")
        self._client = httpx2.Client(
            auth=(user, password) if user else None,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            verify=tls_context(given, "schema.registry.ssl"),
            timeout=_TIMEOUT_SECONDS,
        )
        self._away, self._retry_at = "", 0.0
        self._unknown: tuple[int | UUID | None, float] = (None, 0.0)

    def close(self) -> None:
        self._client.close()

    def schema(self, identity: int | UUID) -> Schema:
        path = f"schemas/{'ids' if isinstance(identity, int) else 'guids'}/{identity}"
        lately_unknown = self._unknown[0] == identity and time.monotonic() < self._unknown[1]
        if lately_unknown or not (entry := self._get(path, {})):
            if not lately_unknown:  # else each record of that schema would cost a request
                self._unknown = (identity, time.monotonic() + _RETRY_SECONDS)
            raise UnknownSchema(f"the registry has no schema {identity}")
        kind, query = entry.schema_type or _kind_of(entry.schema), {}
        if kind == "PROTOBUF":  # some registries refuse this format for any other kind
            query = {"format": "serialized"}
            entry = self._get(path, query) or entry
        imports: dict[str, str] = {}
        self._gather(entry, query | {"deleted": "true"}, imports, set())
        return Schema(kind, entry.schema, imports)

    def _gather(self, entry: _Entry, query: dict[str, str], imports: dict[str, str], seen: set[str]) -> None:
        for reference in entry.references or ():
            if reference.name not in seen:
                seen.add(reference.name)
                path = f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}"
                if not (imported := self._get(path, query)):
                    raise RegistryAway(f"the schema registry lacks {path}, which a schema refers to")
                self._gather(imported, query, imports, seen)
                imports[reference.name] = imported.schema

    def _get(self, path: str, query: dict[str, str]) -> _Entry | None:
        if time.monotonic() >= self._retry_at:
            for server in list(self._servers):
                try:
                    return self._read(server, self._client.get(f"{server}/{path}", params=query))
                except (httpx2.HTTPError, msgspec.DecodeError, RegistryAway) as error:
                    if "CERTIFICATE_VERIFY" in str(error):
                        raise ServiceError(
                            f"the certificate of the schema registry at {server} is not trusted ({error}): "
                            "check schema.registry.ssl.ca.location"
                        ) from None
                    self._away = f"the schema registry at {server} gave no answer to {path} ({error})"
                    self._servers.append(self._servers.pop(0))
            self._retry_at = time.monotonic() + _RETRY_SECONDS
        raise RegistryAway(self._away)

    def _read(self, server: str, answer: httpx2.Response) -> _Entry | None:
        if answer.is_success:
            return msgspec.json.decode(answer.content, type=_Entry)
        if answer.status_code in (401, 403):
            raise ServiceError(
                f"the schema registry at {server} refused the login (HTTP status {answer.status_code}): "
                "check basic.auth.user.info in the client config"
            )
        # A proxy before an absent registry can say 404 too, so only the registry's own code is believed.
        if answer.status_code == 404 and re.search(rf'"error_code"\s*:\s*{_NO_SUCH_SCHEMA}\b', answer.text):
            return None
        raise RegistryAway(f"HTTP status {answer.status_code}")


def _kind_of(text: str) -> str:
    """Confluent leaves the type out for Avro, and Apicurio 2 for every kind."""
    try:
        schema: Any = msgspec.json.decode(text)
    except msgspec.DecodeError:
        return "PROTOBUF"
    of_json = isinstance(schema, dict) and (schema.get("type", "object") == "object" or "$schema" in schema)
    return "JSON" if of_json else "AVRO"
