"""Tokens for OAUTHBEARER, by OAuth's client credentials grant."""

import logging
import math
import re
import threading
import time
from collections.abc import Mapping

import httpx2
import msgspec
from kafka.errors import SaslAuthenticationFailedError
from kafka.net.sasl.oauth import AbstractTokenProvider

from ..errors import ServiceError
from .tls import tls_context

log = logging.getLogger(__name__)

_RENEW_AT = 0.75  # of a token's life, which leaves the rest for an endpoint that is away
_RETRY_SECONDS = 1


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 60


class ClientCredentials(AbstractTokenProvider):
    """One token for all of a service's connections. `failure` says why the last request gave none."""

    def __init__(self, given: Mapping[str, str]) -> None:
        def setting(name: str) -> str:
            return given.get(f"sasl.oauthbearer.{name}", "")

        self._url = setting("token.endpoint.url")
        if not re.match(r"https?://[^/]", self._url):
            raise ServiceError("sasl.oauthbearer.token.endpoint.url must start with https:// or http://")
        pairs = (pair.partition("=") for pair in setting("extensions").split(",") if pair)
        self._extensions = {name.strip(): value.strip() for name, _, value in pairs}
        self._form = {"grant_type": "client_credentials"}
        self._form |= {"scope": setting("scope")} if setting("scope") else {}
        self._login = (setting("client.id"), setting("client.secret"))
        self._tls = tls_context(given, "https")
        self._lock = threading.Lock()
        self._token, self._renew_at, self._expires_at = "", -math.inf, -math.inf
        self.failure: str | None = None

    def extensions(self) -> dict[str, str]:
        return self._extensions

    def token(self) -> str:
        with self._lock:
            if time.monotonic() >= self._renew_at:
                self._renew()
            if time.monotonic() >= self._expires_at:
                raise SaslAuthenticationFailedError(self.failure)
            return self._token

    def _renew(self) -> None:
        asked_at = time.monotonic()
        try:
            grant = self._request()
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
            failure = f"the OAuth token endpoint gave no token ({error}): check the sasl.oauthbearer settings"
            if failure != self.failure:
                log.warning("Cannot log in: %s", failure)
            self.failure, self._renew_at = failure, time.monotonic() + _RETRY_SECONDS
        else:
            self._token, self.failure = grant.access_token, None
            self._renew_at = asked_at + _RENEW_AT * grant.expires_in
            self._expires_at = asked_at + grant.expires_in

    def _request(self) -> _Grant:
        answer = httpx2.post(self._url, data=self._form, auth=self._login, verify=self._tls, timeout=4)
        if not answer.is_success:
            raise ValueError(f"HTTP status {answer.status_code}")
        grant = msgspec.json.decode(answer.content, type=_Grant, strict=False)
        if not grant.expires_in > 0:
            raise ValueError("its token has already expired")
        return grant
