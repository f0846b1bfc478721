"""From detections and notices to the records that the service writes."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from kafka.consumer.fetcher import ConsumerRecord
from msgspec import Raw

from streamlof.io.scored import reason_as_dict
from streamlof.streams.results import RESULT_FIELDS

from .decoding.plain import MAX_KEY_BYTES
from .topics import Topic, Topics

if TYPE_CHECKING:
    from streamlof import Detections

# Kafka's limit applies to a batch: its header, the record's framing and what compression may add.
FRAMING_BYTES = 4 << 10
SCORED, UNREADY, BLANK = "scored", "unready", "blank"
_MAX_REASON_CHARS = 1000

_encode = msgspec.json.Encoder().encode
_NULL = Raw(b"null")


class Message(NamedTuple):
    """A record to send."""

    topic: str
    value: bytes | None
    key: bytes | None
    headers: list[tuple[str, bytes]] | None
    partition: int


# Notices have a topic of their own. What only some results have comes last, and is left out of the others.
_ALWAYS = [name for name, field in RESULT_FIELDS.items() if field.only in (None, "keys")]
_OF_ALERTS = [name for name, field in RESULT_FIELDS.items() if field.only == "alerts"]
_OF_MONITOR = [name for name, field in RESULT_FIELDS.items() if field.only == "monitor" and name != "notices"]
Result: Any = msgspec.defstruct(
    "Result",
    [
        *("topic", "partition", "offset", "timestamp", "event", *_ALWAYS),
        *((name, Any, None) for name in (*_OF_MONITOR, *_OF_ALERTS, "blank", "truncated")),
    ],
    omit_defaults=True,
    gc=False,
)


class Outcomes:
    """What one transaction says: a result or a dead letter for each input record, and notices.

    `fates` counts the records that were scored, unready or blank, and the dead letters by their cause.
    """

    def __init__(self, topics: Topics) -> None:
        self.messages: list[Message] = []
        self.fates: Counter[str] = Counter()
        self.notices: Counter[str] = Counter()
        self.alerts = self.commands = self.refused_commands = 0
        self._topics = topics

    def add_detections(
        self, records: Sequence[ConsumerRecord], events: Sequence[bytes], found: "Detections", watched: bool
    ) -> None:
        output, alerts = self._topics.output, self._topics.alerts
        verdicts = zip(
            *(getattr(found, name).tolist() for name in _ALWAYS + _OF_MONITOR * watched), strict=True
        )
        rows = zip(records, events, verdicts, found.error.tolist(), strict=True)
        for index, (record, event, verdict, error) in enumerate(rows):
            if error is not None:
                field = found.error_field[index]
                self.add_dead_letter(record, error, f"field {field!r}" if field else "the model refuses them")
                continue
            result = Result(
                record.topic, record.partition, record.offset, record.timestamp, Raw(event), *verdict
            )
            if result.is_outlier:
                for name in _OF_ALERTS:
                    setattr(result, name, _plain(name, getattr(found, name)[index]))
                self.alerts += 1
                if alerts:
                    self.messages.append(_result_message(alerts, record, result))
            elif not result.ready:
                result.blank = bool(found.blank[index]) or None
                self.fates[BLANK if result.blank else UNREADY] += 1
            self.messages.append(_result_message(output, record, result))
        self.fates[SCORED] += int(found.ready.sum())

    def add_notice(self, partition: int, notice: dict[str, Any]) -> None:
        self.notices[notice["event"]] += 1
        if topic := self._topics.incidents:
            value = _encode(notice)
            if len(value) > topic.record_limit // 2:  # it takes a great many fields, or huge names
                value = _encode(_cut(notice) | {"truncated": True})
            self.messages.append(
                Message(topic.name, value, notice["id"].encode(), None, partition % topic.partitions)
            )

    def add_dead_letter(self, record: ConsumerRecord, reason: str, cause: str) -> None:
        """`cause` is for the log, so unlike `reason` it must hold no value."""
        self.fates[cause] += 1
        self._send_back(record, reason)

    def add_refused_command(self, record: ConsumerRecord, reason: str) -> None:
        self.refused_commands += 1
        self._send_back(record, reason)

    def _send_back(self, record: ConsumerRecord, reason: str) -> None:
        topic = self._topics.dead_letters
        facts = {name: getattr(record, name) for name in ("topic", "partition", "offset", "timestamp")}
        facts["reason"] = reason[:_MAX_REASON_CHARS]
        key, value = record.key, record.value or b""
        # A schema's id can be in a header, and the value cannot be read without it.
        headers = [header for header in record.headers if header[0].endswith("_schema_id")][:2]
        headers = [(name, kept) for name, kept in headers if kept and len(name) + len(kept) < 128]
        room = topic.record_limit - FRAMING_BYTES - 5 * _MAX_REASON_CHARS
        if len(key or b"") + len(value) > room:
            key, value = key and key[:MAX_KEY_BYTES], value[: room - MAX_KEY_BYTES]
            facts["truncated"] = "true"
        headers += [(f"streamlof.{name}", str(fact).encode()) for name, fact in facts.items()]
        self.messages.append(Message(topic.name, value, key, headers, record.partition % topic.partitions))


def _plain(name: str, value: Any) -> Any:
    return list(map(reason_as_dict, value)) if RESULT_FIELDS[name].type == "reasons" else value


def _cut(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _cut(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_cut(item) for item in value[:3]]
    return value[:200] if isinstance(value, str) else value


def _result_message(topic: Topic, record: ConsumerRecord, result: Result) -> Message:
    value = _encode(result)
    room = topic.record_limit - FRAMING_BYTES - MAX_KEY_BYTES
    if len(value) > room:
        result = msgspec.structs.replace(result, event=_NULL, truncated=True)
        value = _encode(result)
        if len(value) > room:
            value = _encode(msgspec.structs.replace(result, reasons=[]))
    return Message(topic.name, value, record.key, None, record.partition % topic.partitions)
