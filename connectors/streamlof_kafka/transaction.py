"""Sends records and offsets so that all of them take effect, or none."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from functools import partial

from kafka import ConsumerGroupMetadata, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaTimeoutError

from .clients import Clients, close_all, in_background
from .connection import REQUEST_SECONDS
from .messages import Message
from .sending import send_all


class Committer:
    """Runs one transaction at a time on another thread, so that the next records can be scored meanwhile.

    After any error it must be closed: its producer would send the aborted offsets with the next transaction.
    """

    def __init__(self, clients: Clients, record_limit: int) -> None:
        self._clients, self._record_limit = clients, record_limit
        self._producer: KafkaProducer | None = None
        self._running: Future[None] | None = None

    def close(self) -> None:
        close_all(self._producer)

    def take_over(self, partitions: Sequence[int]) -> None:
        """Write under the transactional id of the first partition, and fence the ids of the rest.

        Each id has one owner in a generation, so a transaction that a dead instance left open is aborted by
        the rebalance. Left to time out, it would block its offsets and every reader of the results.
        """
        self.finish()
        for number in reversed(partitions):
            self.close()
            try:
                self._producer = self._clients.call(
                    partial(self._clients.producer, number, self._record_limit)
                )
            except KafkaTimeoutError:
                raise KafkaTimeoutError(
                    "Kafka did not start a transaction. If this goes on, check that it has as many brokers "
                    "as its transaction.state.log.replication.factor and transaction.state.log.min.isr"
                ) from None

    def start(
        self,
        messages: Iterable[Message],
        offsets: Mapping[TopicPartition, OffsetAndMetadata],
        membership: ConsumerGroupMetadata,
        on_commit: Callable[[], None],
    ) -> None:
        def run() -> None:
            _transact(self._producer, messages, offsets, membership)
            on_commit()

        self.finish()
        self._running = in_background(run)

    def finish(self, seconds: float = REQUEST_SECONDS) -> None:
        """Wait for the running transaction, if there is one, and raise its error."""
        if self._running:
            self._clients.result(self._running, seconds)

    def settle(self) -> None:
        """Wait likewise, but leave any error for `finish`."""
        if self._running:
            wait([self._running], REQUEST_SECONDS)


def _transact(
    producer: KafkaProducer,
    messages: Iterable[Message],
    offsets: Mapping[TopicPartition, OffsetAndMetadata],
    membership: ConsumerGroupMetadata,
) -> None:
    producer.begin_transaction()
    send_all(producer, messages)
    # The group's generation lets the broker refuse an instance whose partitions have moved on.
    producer.send_offsets_to_transaction(offsets, membership)
    producer.commit_transaction()
