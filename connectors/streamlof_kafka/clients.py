"""kafka-python's clients, with every default that matters set, and a deadline for calls that have none."""

import logging
import ssl
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError, KafkaTimeoutError, SaslAuthenticationFailedError

from .errors import Stopped
from .security import client_options
from .settings import Settings

CONNECT_SECONDS = 5
REQUEST_SECONDS = 30
POLL_RECORDS = 5000
# How long one call may go on after a request to stop. Container runtimes allow 10 to 30 seconds in all.
_STOP_GRACE_SECONDS = 8

T = TypeVar("T")


def in_background(call: Callable[[], T]) -> Future[T]:
    """Run on a daemon thread, which unlike a pool's cannot keep the process alive by hanging."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def close_all(*clients: Any) -> None:
    """Close clients, giving up on any that waits for an absent broker."""
    wait([in_background(client.close) for client in clients if client], timeout=2)


class Clients:
    """Makes the clients of one service."""

    def __init__(self, settings: Settings, stopping: threading.Event) -> None:
        self.settings = settings
        self.stopping = stopping
        self._common = {
            "bootstrap_servers": settings.servers,
            "client_id": "streamlof",
            "bootstrap_timeout_ms": CONNECT_SECONDS * 1000,
            "request_timeout_ms": REQUEST_SECONDS * 1000,
            "reconnect_backoff_max_ms": 1000,
            # Each transaction may have to wait out the last one's markers, so this is part of the latency.
            "retry_backoff_ms": 10,
            **client_options(settings.security),
        }

    def admin(self) -> KafkaAdminClient:
        """The first client to connect: if it cannot, the error says why."""
        causes = _LoggedErrors()
        logger = logging.getLogger("kafka.net")
        logger.addHandler(causes)
        try:
            return KafkaAdminClient(**self._common)
        except KafkaError as error:
            raise ConnectionError(self._diagnosis([error, *causes.errors])) from None
        finally:
            logger.removeHandler(causes)

    def consumer(self, **options: Any) -> KafkaConsumer:
        return KafkaConsumer(
            **self._common,
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            allow_auto_create_topics=False,
            max_poll_records=POLL_RECORDS,
            fetch_max_wait_ms=100,
            metrics_enabled=False,
            **options,
        )

    def group_member(self) -> KafkaConsumer:
        session_ms = round(self.settings.session_timeout * 1000)
        return self.consumer(
            group_id=self.settings.group,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(1000, session_ms // 4),
        )

    def producer(self, partition: int, record_limit: int = 1 << 20) -> KafkaProducer:
        """A producer under a partition's transactional id. Fences its last holder, whose work is aborted."""
        producer = KafkaProducer(
            **self._common,
            transactional_id=self.settings.transactional_id(partition),
            transaction_timeout_ms=round(self.settings.transaction_timeout * 1000),
            allow_auto_create_topics=False,
            max_block_ms=REQUEST_SECONDS * 1000,
            max_request_size=16 << 20,
            batch_size=min(256 << 10, record_limit // 2),
            linger_ms=100,  # every transaction ends with a flush, so this only makes batches fuller
            compression_type="lz4",
            metrics_enabled=False,
        )
        try:
            producer.init_transactions()
        except BaseException:
            close_all(producer)
            raise
        return producer

    def call(self, call: Callable[[], T], seconds: float = REQUEST_SECONDS) -> T:
        """The result of a call that might never return. After a timeout its outcome is unknown."""
        return self.result(in_background(call), seconds)

    def result(self, future: Future[T], seconds: float = REQUEST_SECONDS) -> T:
        began = time.monotonic()
        while not wait([future], timeout=0.2).done:
            waited = time.monotonic() - began
            if waited > seconds:
                raise KafkaTimeoutError(f"no answer from Kafka in {seconds:g} s")
            if waited > _STOP_GRACE_SECONDS and self.stopping.is_set():
                raise Stopped
        return future.result()

    def _diagnosis(self, errors: list[BaseException]) -> str:
        where, protocol = self.settings.bootstrap_servers, self._common["security_protocol"]
        check_login = "check the SASL username, password and mechanism"
        for error in errors:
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
