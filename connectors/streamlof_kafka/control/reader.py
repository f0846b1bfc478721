"""Reads the control topic outside the group, since every instance needs all of it."""

import logging
import time

from kafka import KafkaAdminClient, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord

from ..clients import Clients, close_all
from ..topics import Topic

log = logging.getLogger(__name__)

_BACKLOG_SECONDS = 2


class ControlReader:
    def __init__(self, clients: Clients, admin: KafkaAdminClient, topic: Topic) -> None:
        self._clients, self._admin = clients, admin
        self._source = TopicPartition(topic.name, 0)
        self._consumer = clients.consumer()
        self._consumer.assign([self._source])
        self._next: int | None = None

    def close(self) -> None:
        close_all(self._consumer)

    def read(self, start: int) -> list[ConsumerRecord]:
        """The next commands from this offset. Waits only for a backlog, which should precede new input."""
        end = 0 if start == self._next else self._seek(start)
        deadline = time.monotonic() + _BACKLOG_SECONDS
        records = self._consumer.poll(timeout_ms=0).get(self._source, [])
        while (
            end
            and not records
            and self._consumer.position(self._source) < end
            and time.monotonic() < deadline
        ):
            records = self._consumer.poll(timeout_ms=50).get(self._source, [])
        self._next = records[-1].offset + 1 if records else start
        return records

    def _seek(self, start: int) -> int:
        first, end = self._clients.offset_range(self._admin, self._source)
        if 0 < start < first:
            log.warning(
                "Retention deleted the commands at offsets %d to %d of %s before they took effect: "
                "send them again",
                *(start, first - 1, self._source.topic),
            )
        self._consumer.seek(self._source, min(max(start, first), end))
        return end
