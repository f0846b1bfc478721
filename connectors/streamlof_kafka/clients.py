"""kafka-python's clients, with every default that matters set, and a deadline for calls that have none."""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetSpec, TopicPartition
from kafka.errors import KafkaTimeoutError

from .connection import REQUEST_SECONDS, connect_admin, connection_options
from .errors import Stopped
from .settings import Settings

POLL_RECORDS = 5000
# An instance whose loop stands still for this long loses its partitions.
MAX_POLL_SECONDS = 300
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


def _never_create_topics(metadata: Any) -> None:
    """The clients take this option and do not pass it on, so a deleted topic would return, not compacted."""
    metadata.config["allow_auto_create_topics"] = False


class Clients:
    """Makes the clients of one service. While `alarm` is set, whatever waits for Kafka raises it."""

    def __init__(self, settings: Settings, stopping: threading.Event) -> None:
        self.settings = settings
        self.stopping = stopping
        self.alarm: Exception | None = None
        self._common = connection_options(settings.servers, settings.security)

    def admin(self) -> KafkaAdminClient:
        return connect_admin(self._common)

    def consumer(self, **options: Any) -> KafkaConsumer:
        consumer = KafkaConsumer(
            **self._common,
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            max_poll_records=POLL_RECORDS,
            fetch_max_wait_ms=100,
            metrics_enabled=False,
            **options,
        )
        _never_create_topics(consumer._cluster)
        return consumer

    def group_member(self) -> KafkaConsumer:
        session_ms = round(self.settings.session_timeout * 1000)
        return self.consumer(
            group_id=self.settings.group,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(1000, session_ms // 4),
            max_poll_interval_ms=max(MAX_POLL_SECONDS * 1000, session_ms),
        )

    def producer(self, partition: int, record_limit: int = 1 << 20) -> KafkaProducer:
        """A producer under a partition's transactional id. Fences its last holder, whose work is aborted."""
        compression = self.settings.compression
        producer = KafkaProducer(
            **self._common,
            transactional_id=self.settings.transactional_id(partition),
            transaction_timeout_ms=round(self.settings.transaction_timeout * 1000),
            max_block_ms=REQUEST_SECONDS * 1000,
            max_request_size=16 << 20,
            batch_size=min(256 << 10, record_limit // 2),
            linger_ms=100,  # every transaction ends with a flush, so this only makes batches fuller
            compression_type=None if compression == "none" else compression,
            metrics_enabled=False,
        )
        _never_create_topics(producer._metadata)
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
            self.raise_alarm()
            waited = time.monotonic() - began
            if waited > seconds:
                raise KafkaTimeoutError(f"no answer from Kafka in {seconds:.0f} s")
            if waited > _STOP_GRACE_SECONDS and self.stopping.is_set():
                raise Stopped
        return future.result()

    def raise_alarm(self) -> None:
        if self.alarm:
            raise self.alarm

    def offsets(
        self, admin: KafkaAdminClient, partitions: Iterable[TopicPartition], which: OffsetSpec
    ) -> dict[TopicPartition, int]:
        """The ends count open transactions too: behind one of them, committed records could hide."""
        wanted = dict.fromkeys(partitions, which)
        found = self.call(lambda: admin.list_partition_offsets(wanted, "read_uncommitted"))
        return {partition: entry.offset for partition, entry in found.items()}

    def offset_range(self, admin: KafkaAdminClient, partition: TopicPartition) -> tuple[int, int]:
        first, end = (
            self.offsets(admin, [partition], which)[partition]
            for which in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
        )
        return first, end
