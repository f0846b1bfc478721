"""Prometheus metrics and the health check."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from .errors import ServiceError

log = logging.getLogger(__name__)

TROUBLES = ("restoring", "registry", "unscored")
_SILENCE_SECONDS = 15
_LOG_SECONDS = 60


class Metrics:
    """Counters move only when a transaction has committed."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        common: dict[str, Any] = {"namespace": "streamlof", "registry": self.registry}
        self.results = Counter("results", "Records scored", **common)
        self.alerts = Counter("alerts", "Records flagged as outliers", **common)
        self.dead_letters = Counter("dead_letters", "Records that could not be scored", **common)
        self.unready = Counter("unready", "Results with no verdict", **common)
        self.blank = Counter("blank", "Results with no verdict because they had nothing to judge", **common)
        self.commands = Counter("commands", "Commands taken from the control topic", **common)
        self.refused_commands = Counter("refused_commands", "Commands that became dead letters", **common)
        self.notices = Counter("notices", "Notices of incidents", ["event"], **common)
        self.trouble = Gauge("trouble", "1 while this keeps the service from scoring", ["cause"], **common)
        self.checkpoint_bytes = Counter("checkpoint_bytes", "Bytes of state written", **common)
        self.recoveries = Counter(
            "recoveries", "Times the service dropped its models after an error", **common
        )
        common["labelnames"] = ["partition"]
        self.lag = Gauge("lag", "Offsets between the last committed and the partition's end", **common)
        self.keys = Gauge("keys", "Keys that have a model", **common)
        self.restore_seconds = Gauge("restore_seconds", "Time taken to load the last checkpoint", **common)
        self._heard_at: float | None = None
        self._troubles: dict[str, str | None] = {}
        self._logged_at: dict[str, float] = {}
        for cause in TROUBLES:
            self.report_trouble(cause, None)
        for event in ("opened", "escalated", "closed"):
            self.notices.labels(event)

    def forget_partition(self, number: int) -> None:
        for gauge in (self.lag, self.keys, self.restore_seconds):
            with contextlib.suppress(KeyError):
                gauge.remove(number)

    def report_health(self, working: bool) -> None:
        self._heard_at = time.monotonic() if working else None

    def report_trouble(self, cause: str, why: str | None, quietly: bool = False) -> None:
        """Say why records are not being scored, or with None that they are. The log hears once a minute."""
        now, logged_at = time.monotonic(), self._logged_at.get(cause, -math.inf)
        if why and not quietly and now - logged_at > _LOG_SECONDS:
            self._logged_at[cause] = now
            log.warning("Not scoring: %s", why)
        self._troubles[cause] = why
        self.trouble.labels(cause).set(why is not None)

    @property
    def healthy(self) -> bool:
        return self.alive and not any(self._troubles.values())

    @property
    def alive(self) -> bool:
        heard_at = self._heard_at
        return heard_at is not None and time.monotonic() - heard_at < _SILENCE_SECONDS

    @contextlib.contextmanager
    def serving(self, host: str, port: int) -> Iterator[None]:
        exposition = make_wsgi_app(self.registry)

        def application(environ: dict[str, Any], respond: Any) -> Iterable[bytes]:
            well = {"/health": self.healthy, "/live": self.alive}.get(environ["PATH_INFO"])
            if well is None:
                return exposition(environ, respond)
            status = "200 OK" if well else "503 Service Unavailable"
            respond(status, [("Content-Type", "text/plain; charset=utf-8")])
            causes = () if well else filter(None, self._troubles.values())
            return ["\n".join([status[4:], *causes]).encode()]

        try:
            server = make_server(host, port, application, ThreadingWSGIServer, _QuietHandler)
        except OSError as error:
            raise ServiceError(f"cannot serve metrics on {host}:{port}: {error}") from None
        with server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield
            finally:
                server.shutdown()


class _QuietHandler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: Any) -> None:
        pass
