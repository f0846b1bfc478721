"""Rebuilds a partition's model from the state topic, and decides where it replays and answers from."""

import logging
import time
from collections import deque
from typing import Any

import msgspec
from kafka import KafkaAdminClient, OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaTimeoutError

from .clients import Clients, close_all
from .clock import QuietClock
from .connection import REQUEST_SECONDS
from .errors import ServiceError, Stopped
from .messages import FRAMING_BYTES, Message
from .model import PartitionModel
from .partition import Partition, Work
from .seed import Seed
from .state import CHUNK_BYTES, FORMAT, Manifest, SavedState, StateWriter, decode_state
from .templates import restored
from .topics import Topics, start_afresh

log = logging.getLogger(__name__)

OWN_COMMIT = "streamlof:"
"""Starts the metadata of every offset that the service commits. An offset without it was set by a user."""


def progress_message(topics: Topics, number: int, offset: int) -> Message:
    """A copy of a committed offset. Kafka forgets those of a group that has been stopped for a week."""
    return Message(topics.progress.name, b"%d" % offset, b"%d" % number, None, 0)


class Recovery:
    """Restores one partition at a time, on any thread."""

    def __init__(self, clients: Clients, admin: KafkaAdminClient, topics: Topics, work: Work) -> None:
        self._clients, self._admin, self._topics, self._work = clients, admin, topics, work
        self._settings = clients.settings
        self._reader = clients.consumer(max_partition_fetch_bytes=8 << 20)
        self._closed = False
        self.forget_what_was_read()

    def close(self) -> None:
        self._closed = True
        close_all(self._reader)

    def forget_what_was_read(self) -> None:
        """What all partitions share is read once for each assignment."""
        self._read: dict[str, Any] = {}

    def restore(self, number: int, commit: OffsetAndMetadata | None) -> Partition:
        """The partition, ready to replay. `commit` is the group's offset for it, if it has one."""
        source, state, work = self._topics.input, self._topics.state, self._work
        records = self._read_compacted(TopicPartition(state.name, number))
        try:
            if saved := decode_state(records):
                self._check_owner(saved.manifest)
                model = restored(saved.shared, saved.keys, work.template, saved.manifest.tuned)
        except ValueError as error:
            raise ServiceError(
                f"cannot use partition {number} of the state topic {state.name!r}: {error}. "
                + start_afresh(self._settings)
            ) from None

        answer_from, origin, position = self._offsets(number, commit, saved)
        control = self._topics.control
        if saved and answer_from >= saved.manifest.offset:
            manifest = saved.manifest
            steps = [step for step in saved.steps if step.offset <= answer_from]
            seed = self._seed() if manifest.seeded else None
            if work.trained is not None and not manifest.seeded:
                log.warning("Partition %d has saved models, so the trained model is not used", number)
        else:
            seed = self._seed() if work.trained is not None else None
            model, steps = seed.new_model() if seed else work.template.clone(), []
            manifest = Manifest(
                format=FORMAT,
                group=self._settings.group,
                input=source.name,
                input_id=source.id,
                origin=origin,
                offset=position,
                keys=0,
                seeded=seed is not None,
            )
        read_to = max([manifest.control, *(step.control or 0 for step in steps)])
        another_control = control is not None and control.id != manifest.control_id
        return Partition(
            number=number,
            work=work,
            model=PartitionModel(model, work.template, manifest.tuned, number, origin, source.partitions),
            seed=seed,
            clock=QuietClock(manifest.heard, self._settings.max_delay),
            topic=state.name,
            writer=StateWriter(records, min(CHUNK_BYTES, state.record_limit - FRAMING_BYTES)),
            manifest=msgspec.structs.replace(
                manifest,
                format=FORMAT,
                offset=position,
                control_id=control.id if control else manifest.control_id,
            ),
            commit=commit,
            committed=answer_from,
            position=position,
            control=0 if another_control else read_to,
            to_replay=deque(steps),
            unsaved_start=not saved or (saved.manifest.format, saved.manifest.offset) != (FORMAT, position),
            must_checkpoint=another_control or bool(saved and steps != saved.steps),
        )

    def _offsets(
        self, number: int, commit: OffsetAndMetadata | None, saved: SavedState | None
    ) -> tuple[int, int, int]:
        """Where results resume, where the models began to learn, and where they go on learning."""
        source = self._topics.input
        first, end = self._clients.offset_range(self._admin, TopicPartition(source.name, number))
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
        return answer_from, origin, position

    def _check_owner(self, manifest: Manifest) -> None:
        source = self._topics.input
        if (manifest.group, manifest.input) != (self._settings.group, source.name):
            raise ServiceError(
                f"the state topic {self._topics.state.name!r} belongs to the group {manifest.group!r} "
                f"reading {manifest.input!r}: give this service a state topic of its own"
            )
        if manifest.input_id != source.id:
            raise ValueError(f"it was made for an earlier topic named {source.name!r}, since deleted")

    def _seed(self) -> Seed | None:
        read, topic = self._read, self._topics.seed
        if topic and "seed" not in read:
            records = self._read_compacted(TopicPartition(topic.name, 0))
            read["seed"] = Seed(topic, self._topics.state, records, self._work.trained)
        return read.get("seed")

    def _answer_from(
        self, number: int, commit: OffsetAndMetadata | None, saved: SavedState | None, first: int, end: int
    ) -> int:
        """The first offset that has no result yet."""
        if commit:
            offset = commit.offset
        elif saved:
            if "progress" not in (read := self._read):
                read["progress"] = self._read_compacted(TopicPartition(self._topics.progress.name, 0))
            if (copy := read["progress"].get(b"%d" % number)) is None:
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

    def _read_compacted(self, partition: TopicPartition) -> dict[bytes, bytes]:
        """The newest committed value of each key."""
        position, end = self._clients.offset_range(self._admin, partition)
        newest: dict[bytes, bytes] = {}
        self._reader.assign([partition])
        self._reader.seek(partition, position)
        advanced_at = time.monotonic()
        while position < end:
            if self._closed:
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
        self._reader.assign([])
        return newest
