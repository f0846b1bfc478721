"""Sends records and offsets so that all of them take effect, or none."""

from collections.abc import Iterable, Mapping

from kafka import ConsumerGroupMetadata, KafkaProducer, OffsetAndMetadata, TopicPartition

from .records import Message

# The producer's buffer has no bound of its own.
_FLUSH_BYTES = 16 << 20


def commit(
    producer: KafkaProducer,
    messages: Iterable[Message],
    offsets: Mapping[TopicPartition, OffsetAndMetadata],
    membership: ConsumerGroupMetadata,
) -> None:
    """After any error, replace the producer: it would send these offsets with its next transaction."""
    producer.begin_transaction()
    sent, buffered = [], 0
    for message in messages:
        sent.append(producer.send(*message))
        buffered += len(message.value or b"")
        if buffered > _FLUSH_BYTES:
            producer.flush()
            buffered = 0
    # The group's generation lets the broker refuse an instance whose partitions have moved on.
    producer.send_offsets_to_transaction(offsets, membership)
    # The client would commit even though a send had failed.
    producer.flush()
    for future in sent:
        if not future.succeeded():
            future.get()
    producer.commit_transaction()
