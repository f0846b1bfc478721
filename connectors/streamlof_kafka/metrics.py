"""Prometheus metrics and the health check."""

import contextlib
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from .errors import ServiceError

_SILENCE_SECONDS = 15


class Metrics:
    """Counters move only when a transaction has committed."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        common: dict[str, Any] = {"namespace": "streamlof", "registry": self.registry}
        self.results = Counter("results", "Records scored", **common)
        self.alerts = Counter("alerts", "Records flagged as outliers", **common)
        self.dead_letters = Counter("dead_letters", "Records that could not be scored", **common)
        self.checkpoint_bytes = Counter("checkpoint_bytes", "Bytes of state written", **common)
        self.recoveries = Counter(
            "recoveries", "Times the service dropped its models after an error", **common
        )
        common["labelnames"] = ["partition"]
        self.lag = Gauge("lag", "Offsets between the last committed and the partition's end", **common)
        self.keys = Gauge("keys", "Keys that have a model", **common)
        self.restore_seconds = Gauge("restore_seconds", "Time taken to load the last checkpoint", **common)
        self._heard_at: float | None = None

    def forget_partition(self, number: int) -> None:
        for gauge in (self.lag, self.keys, self.restore_seconds):
            with contextlib.suppress(KeyError):
                gauge.remove(number)

    def report_health(self, working: bool) -> None:
        self._heard_at = time.monotonic() if working else None

    @property
    def healthy(self) -> bool:
        heard_at = self._heard_at
        return heard_at is not None and time.monotonic() - heard_at < _SILENCE_SECONDS

    @contextlib.contextmanager
    def serving(self, host: str, port: int) -> Iterator[None]:
        exposition = make_wsgi_app(self.registry)

        def application(environ: dict[str, Any], respond: Any) -> Iterable[bytes]:
            if environ["PATH_INFO"] != "/health":
                return exposition(environ, respond)
            status = "200 OK" if self.healthy else "503 Service Unavailable"
            respond(status, [("Content-Type", "text/plain")])
            return [status[4:].encode()]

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
