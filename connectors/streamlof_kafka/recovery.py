"""Rebuilds a partition's model from the state topic, and decides where it replays and answers from."""

import logging
import time
from typing import TYPE_CHECKING

from kafka import KafkaAdminClient, OffsetAndMetadata, OffsetSpec, TopicPartition
from kafka.errors import KafkaTimeoutError

from .clients import REQUEST_SECONDS, Clients, close_all
from .errors import ServiceError, Stopped
from .messages import FRAMING_BYTES, Message
from .partition import Partition
from .state import CHUNK_BYTES, Manifest, SavedState, StateWriter, decode_state
from .topics import Topics, start_afresh

if TYPE_CHECKING:
    from streamlof import PerKey

log = logging.getLogger(__name__)

OWN_COMMIT = "streamlof:"
"""Starts the metadata of every offset that the service commits. An offset without it was set by a user."""


def progress_message(topics: Topics, number: int, offset: int) -> Message:
    """A copy of a committed offset. Kafka forgets those of a group that has been stopped for a week."""
    return Message(topics.progress.name, b"%d" % offset, b"%d" % number, None, 0)


class Recovery:
    def __init__(self, clients: Clients, admin: KafkaAdminClient, topics: Topics, template: "PerKey") -> None:
        self._clients, self._admin, self._topics, self._template = clients, admin, topics, template
        self._settings = clients.settings
        self._reader = clients.consumer(max_partition_fetch_bytes=8 << 20)
        self._progress: dict[bytes, bytes] | None = None

    def close(self) -> None:
        close_all(self._reader)

    def restore(self, number: int, commit: OffsetAndMetadata | None) -> Partition:
        """The partition, ready to replay. `commit` is the group's offset for it, if it has one."""
        source, state = self._topics.input, self._topics.state
        records = self._read_compacted(TopicPartition(state.name, number))
        model = self._template.clone()
        try:
            saved = decode_state(records)
            if saved:
                self._check_owner(saved.manifest)
                model.restore(saved.shared, saved.keys)
        except ValueError as error:
            raise ServiceError(
                f"cannot use partition {number} of the state topic {state.name!r}: {error}. "
                + start_afresh(self._settings)
            ) from None

        first, end = self._offset_range(TopicPartition(source.name, number))
        answer_from = self._answer_from(number, commit, saved, first, end)
        moved_by_user = commit is not None and not (commit.metadata or "").startswith(OWN_COMMIT)
        if not saved:
            origin = position = answer_from
            if commit and not moved_by_user:
                log.warning(
                    "Partition %d has no saved state: new models start at offset %d", number, position
                )
        elif answer_from < saved.manifest.offset:
            # The saved models have already learnt what is to be scored again.
            model = self._template.clone()
            origin = position = min(answer_from, max(first, saved.manifest.origin))
            log.warning("Partition %d was rewound: new models learn from offset %d", number, position)
        else:
            origin, position = saved.manifest.origin, saved.manifest.offset
            if moved_by_user and position < first <= answer_from:
                log.warning(
                    "Partition %d goes on without its deleted offsets %d to %d", number, position, first
                )
                position = first
        if position < first:
            raise ServiceError(
                f"partition {number} of {source.name!r} now starts at offset {first}, but the service needs "
                f"it from {position}: retention has deleted records. To go on without them, stop the group "
                f"{self._settings.group!r} and reset this partition's offset to {max(first, answer_from)}"
            )

        manifest = Manifest(
            group=self._settings.group,
            input=source.name,
            input_id=source.id,
            origin=origin,
            offset=position,
            keys=0,
        )
        writer = StateWriter(records, min(CHUNK_BYTES, state.record_limit - FRAMING_BYTES))
        unsaved_start = not saved or position != saved.manifest.offset
        return Partition(
            number, model, writer, manifest, answer_from, position, unsaved_start, time.monotonic()
        )

    def _check_owner(self, manifest: Manifest) -> None:
        source = self._topics.input
        if (manifest.group, manifest.input) != (self._settings.group, source.name):
            raise ServiceError(
                f"the state topic {self._topics.state.name!r} belongs to the group {manifest.group!r} "
                f"reading {manifest.input!r}: give this service a state topic of its own"
            )
        if manifest.input_id != source.id:
            raise ValueError(f"it was made for an earlier topic named {source.name!r}, since deleted")

    def _answer_from(
        self, number: int, commit: OffsetAndMetadata | None, saved: SavedState | None, first: int, end: int
    ) -> int:
        """The first offset that has no result yet."""
        if commit:
            offset = commit.offset
        elif saved:
            if self._progress is None:
                self._progress = self._read_compacted(TopicPartition(self._topics.progress.name, 0))
            if (copy := self._progress.get(b"%d" % number)) is None:
                raise ServiceError(
                    f"the group {self._settings.group!r} has no offset for partition {number}, nor has "
                    f"{self._topics.progress.name!r}: reset the group's offsets to where to resume"
                )
            offset = int(copy)
        else:
            return end if self._settings.from_latest else first
        if offset > end:
            raise ServiceError(
                f"partition {number} of {self._topics.input.name!r} ends at offset {end}, but the group "
                f"{self._settings.group!r} has reached {offset}: stop the group and reset its offsets"
            )
        return offset

    def _offset_range(self, partition: TopicPartition) -> tuple[int, int]:
        """The end counts open transactions too: behind one of them, a committed checkpoint could hide."""

        def offset(which: OffsetSpec) -> int:
            return self._admin.list_partition_offsets({partition: which}, "read_uncommitted")[
                partition
            ].offset

        return self._clients.call(lambda: (offset(OffsetSpec.EARLIEST), offset(OffsetSpec.LATEST)))

    def _read_compacted(self, partition: TopicPartition) -> dict[bytes, bytes]:
        """The newest committed value of each key."""
        position, end = self._offset_range(partition)
        newest: dict[bytes, bytes] = {}
        self._reader.assign([partition])
        self._reader.seek(partition, position)
        advanced_at = time.monotonic()
        while position < end:
            if self._clients.stopping.is_set():
                raise Stopped
            for record in self._reader.poll(timeout_ms=10).get(partition, ()):
                if record.value is None:
                    newest.pop(record.key, None)
                else:
                    newest[record.key or b""] = record.value
            reached = self._reader.position(partition, timeout_ms=1000) or 0
            if reached > position:
                position, advanced_at = reached, time.monotonic()
            elif time.monotonic() - advanced_at > REQUEST_SECONDS:
                raise KafkaTimeoutError(
                    f"reading {partition.topic} stalled at offset {position}, behind an open transaction; "
                    "if this goes on, look for it with kafka-transactions.sh find-hanging"
                )
        return newest
