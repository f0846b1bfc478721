"""Hands many records to the producer, at under half the cost of `send`.

`send` checks each record, and makes it a future. Here only the first of each batch goes that way, and the
rest share its fate. That takes private names of the client, which is why its minor version is pinned.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from kafka import KafkaProducer, TopicPartition
from kafka.errors import MessageSizeTooLargeError

from .messages import Message

# The producer's buffer has no bound of its own.
_FLUSH_BYTES = 16 << 20


class _Followers:
    """Stands for the futures of the other records, which the client uses only when it splits a batch."""

    were_split = False

    def rebind(self, future_of_batch: Any, index: int) -> None:
        self.were_split = True


def send_all(producer: KafkaProducer, messages: Iterable[Message]) -> None:
    """Returns once Kafka has them all, each partition's in order, and otherwise raises."""
    queues: dict[tuple[str, int], list[Message]] = defaultdict(list)
    for message in messages:
        queues[message.topic, message.partition].append(message)
    sent, followers, buffered = [], _Followers(), 0
    for (topic, partition), queue in queues.items():
        rest = iter(queue)
        first: Message | None = next(rest)
        while first:
            sent.append(producer.send(topic, first.value, first.key, first.headers, partition))
            buffered += len(first.value or b"")
            first, size = _fill_batch(
                producer._accumulator, TopicPartition(topic, partition), rest, followers
            )
            if (buffered := buffered + size) > _FLUSH_BYTES:
                producer.flush()
                buffered = 0
    producer.flush()
    if followers.were_split:  # the topic's limit has been lowered, and the next start will know that
        raise MessageSizeTooLargeError("a batch was too large for its topic")
    for future in sent:  # the client would commit even though a send had failed
        future.get()


def _fill_batch(
    accumulator: Any, target: TopicPartition, messages: Iterator[Message], followers: _Followers
) -> tuple[Message | None, int]:
    """Add to the batch that `send` has just used. Returns the next message, and the batch's size."""
    with accumulator._tp_lock(target):
        if not (batches := accumulator._batches[target]):  # it is already on its way
            return next(messages, None), 0
        batch = batches[-1]
        append, count, now = batch.records.append, batch._record_futures.append, int(time.time() * 1000)
        for message in messages:
            if not append(now, message.key, message.value, message.headers):
                return message, batch.records.size_in_bytes()
            count(followers)
        return None, batch.records.size_in_bytes()
