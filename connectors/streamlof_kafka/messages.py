"""From input records to rows, and from detections to the records that the service writes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from kafka.consumer.fetcher import ConsumerRecord

from .settings import RECORD_KEY
from .topics import Topic, Topics

if TYPE_CHECKING:
    from streamlof import Detections, Reason

# Fixed, not read from the broker: a replay must refuse exactly the records that the first pass refused.
MAX_VALUE_BYTES = 1 << 20
MAX_KEY_BYTES = 4 << 10
MAX_DEPTH = 100
# Kafka's limit applies to a batch: its header, the record's framing and what compression may add.
FRAMING_BYTES = 4 << 10
_MAX_REASON_CHARS = 1000
_TOO_DEEP = f"the value is nested more than {MAX_DEPTH} deep"

_decode = msgspec.json.Decoder(dict).decode
_encode = msgspec.json.Encoder().encode
_NULL = msgspec.Raw(b"null")


class Message(NamedTuple):
    """A record to send."""

    topic: str
    value: bytes | None
    key: bytes | None
    headers: list[tuple[str, bytes]] | None
    partition: int


class Result(msgspec.Struct, omit_defaults=True, gc=False):
    topic: str
    partition: int
    offset: int
    timestamp: int
    score: float
    is_outlier: bool
    threshold: float
    ready: bool
    model: str
    event: msgspec.Raw
    kind: str | None = None
    reasons: list[dict[str, Any]] | None = None
    truncated: bool = False


def read_row(record: ConsumerRecord, with_key: bool) -> dict[str, Any]:
    """The record's JSON object, `with_key` under `RECORD_KEY`. A ValueError says why there is none."""
    key, value = record.key, record.value
    if not value:
        raise ValueError("the record is a tombstone" if value is None else "the value is empty")
    if len(value) > MAX_VALUE_BYTES:
        raise ValueError(f"the value is larger than {MAX_VALUE_BYTES} bytes")
    if key and len(key) > MAX_KEY_BYTES:
        raise ValueError(f"the key is larger than {MAX_KEY_BYTES} bytes")
    try:
        row = _decode(value)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except ValueError as error:
        raise ValueError(f"the value is not a JSON object: {error}") from None
    if not row:
        raise ValueError("the value is an empty object")
    if len(value) > 2 * MAX_DEPTH and value.count(b"{") + value.count(b"[") > MAX_DEPTH and _too_deep(row):
        raise ValueError(_TOO_DEEP)
    if with_key:
        # Latin-1 keeps all byte strings apart, and the prefix keeps a key like "NA" from reading as missing.
        row[RECORD_KEY] = "none" if key is None else "key:" + key.decode("latin-1")
    return row


def _too_deep(row: dict[str, Any]) -> bool:
    level: list[Any] = [row]
    for _ in range(MAX_DEPTH):
        children = (child for item in level for child in (item.values() if type(item) is dict else item))
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)


class Outcomes:
    """What one transaction says about its input records: a result or a dead letter for each."""

    def __init__(self, topics: Topics) -> None:
        self.messages: list[Message] = []
        self.results = self.alerts = self.dead_letters = 0
        self._topics = topics

    def add_detections(self, records: Sequence[ConsumerRecord], found: "Detections", start: int) -> None:
        """Add the records from the offset `start` onward; earlier ones are a replay."""
        output, alerts = self._topics.output, self._topics.alerts
        columns = (found.error, found.score, found.is_outlier, found.threshold, found.ready, found.model)
        rows = zip(records, *(column.tolist() for column in columns), strict=True)
        for index, (record, error, score, is_outlier, threshold, ready, model) in enumerate(rows):
            if record.offset < start:
                continue
            if error is not None:
                self.add_dead_letter(record, error)
                continue
            origin = (record.topic, record.partition, record.offset, record.timestamp)
            result = Result(*origin, score, is_outlier, threshold, ready, model, msgspec.Raw(record.value))
            if is_outlier:
                result.kind, result.reasons = found.kind[index], _plain(found.reasons[index])
                self.alerts += 1
                if alerts:
                    self.messages.append(_result_message(alerts, record, result))
            self.messages.append(_result_message(output, record, result))
            self.results += 1

    def add_dead_letter(self, record: ConsumerRecord, reason: str) -> None:
        topic = self._topics.dead_letters
        facts = {name: getattr(record, name) for name in ("topic", "partition", "offset", "timestamp")}
        facts["reason"] = reason[:_MAX_REASON_CHARS]
        key, value = record.key, record.value or b""
        room = topic.record_limit - FRAMING_BYTES - 5 * _MAX_REASON_CHARS
        if len(key or b"") + len(value) > room:
            key, value = key and key[:MAX_KEY_BYTES], value[: room - MAX_KEY_BYTES]
            facts["truncated"] = "true"
        headers = [(f"streamlof.{name}", str(fact).encode()) for name, fact in facts.items()]
        self.messages.append(Message(topic.name, value, key, headers, record.partition % topic.partitions))
        self.dead_letters += 1


def _plain(reasons: Sequence["Reason"]) -> list[dict[str, Any]]:
    return [reason._asdict() for reason in reasons]


def _result_message(topic: Topic, record: ConsumerRecord, result: Result) -> Message:
    value = _encode(result)
    room = topic.record_limit - FRAMING_BYTES - MAX_KEY_BYTES
    if len(value) > room:
        result = msgspec.structs.replace(result, event=_NULL, truncated=True)
        value = _encode(result)
        if len(value) > room:
            value = _encode(msgspec.structs.replace(result, reasons=[]))
    return Message(topic.name, value, record.key, None, record.partition % topic.partitions)
