"""One input partition's model, and how far it has learnt, been checkpointed and been answered."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec
from kafka.consumer.fetcher import ConsumerRecord

from .messages import Message, Outcomes, read_row
from .settings import RECORD_KEY
from .state import Manifest, StateWriter

if TYPE_CHECKING:
    from streamlof import PerKey


@dataclass
class Partition:
    """`manifest.offset <= position`, always. While `position < committed`, the model is replaying.

    `committed` moves when a transaction starts: if that fails, the partition is dropped.
    """

    number: int
    model: "PerKey"
    writer: StateWriter
    manifest: Manifest
    committed: int
    position: int
    # The state topic does not lead to this model, so the first transaction must replace its contents.
    unsaved_start: bool
    checkpointed_at: float
    checkpoint_seconds: float = 0.0

    @property
    def unsaved(self) -> int:
        """How many offsets a restore would have to replay."""
        return self.position - self.manifest.offset

    def score(self, records: Sequence[ConsumerRecord], outcomes: Outcomes) -> None:
        rows, readable = [], []
        with_key = self.model.key == RECORD_KEY  # otherwise it would become a feature
        for record in records:
            try:
                rows.append(read_row(record, with_key))
                readable.append(record)
            except ValueError as error:
                if record.offset >= self.committed:
                    outcomes.add_dead_letter(record, str(error))
        if rows:
            fields = self.model.detector.fields
            times = None if fields and fields.time else [record.timestamp / 1000 for record in readable]
            found = self.model.detect_many(rows, t=times, errors="mark")
            outcomes.add_detections(readable, found, start=self.committed)

    def checkpoint(self, topic: str) -> list[Message]:
        """The records that bring the state topic to `position`. Commit them, or drop the model."""
        everything = self.unsaved_start
        self.manifest = msgspec.structs.replace(
            self.manifest, offset=self.position, keys=len(self.model.keys)
        )
        records = self.writer.write(self.model.checkpoint(full=everything), self.manifest, replace=everything)
        self.unsaved_start, self.checkpointed_at = False, time.monotonic()
        return [Message(topic, value, key, None, self.number) for key, value in records]
