"""One input partition's model, and how far it has learnt, been checkpointed and been answered."""

import bisect
import time
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from kafka import OffsetAndMetadata
from kafka.consumer.fetcher import ConsumerRecord

from .clock import QuietClock
from .control.commands import labelled_events
from .decoding import Decoder
from .errors import RegistryAway, RegistryNeeded, UnknownSchema
from .health import Health
from .messages import Message, Outcomes
from .metrics import Metrics
from .model import PartitionModel
from .seed import Seed
from .state import Manifest, StateWriter, Step

# An instance that takes over should not have more than a few seconds of replay to do...
_REPLAY_RECORDS = 100_000
# ...unless keeping to that would spend over a tenth of the time on checkpoints.
_WORK_PER_CHECKPOINT = 10
_KEYS_SAMPLED = 8


class Work(NamedTuple):
    """What all of a service's partitions share."""

    template: Any
    trained: Any  # a model to seed a new group with, or None
    decoder: Decoder
    metrics: Metrics
    health: Health


@dataclass(kw_only=True)
class Partition:
    """`manifest.offset <= position`, always. Until it is `live`, the model replays in silence.

    `committed` moves when a transaction starts: if that fails, the partition is dropped.
    """

    number: int
    work: Work
    model: PartitionModel
    seed: Seed | None
    clock: QuietClock
    topic: str
    writer: StateWriter
    manifest: Manifest
    commit: OffsetAndMetadata | None
    committed: int
    position: int
    control: int
    to_replay: deque[Step]
    # The state topic does not lead to this model, so the next transaction must replace its contents.
    unsaved_start: bool
    must_checkpoint: bool = False
    live: bool = False
    checkpointed_at: float = field(default_factory=time.monotonic)
    checkpoint_seconds: float = 0.0
    _steps: list[Step] = field(default_factory=list)
    _skipped: set[int] = field(default_factory=set)
    _met: set[str] = field(default_factory=set)  # of the seed's keys
    _seed_changes: list[Message] = field(default_factory=list)
    _commands_unsaved: int = 0

    @property
    def unsaved(self) -> int:
        """How many offsets, steps and commands a restore would have to replay."""
        return self.position - self.manifest.offset + self.writer.steps + self._commands_unsaved

    @property
    def can_checkpoint(self) -> bool:
        return not (self.to_replay or self._skipped)

    def count_keys(self) -> int:
        return self.model.count_keys()

    def advance(self, offset: int) -> None:
        """All input before this offset has been learnt."""
        self.position = offset
        while self.to_replay and self.to_replay[0].offset <= offset:
            step = self.to_replay.popleft()
            self._skipped.update(step.skipped)
            self.model.replay(step)
        if not self.live and offset >= self.committed:
            # Only here, so that the replay had the settings of the results that it repeats.
            self.unsaved_start |= self.model.take_settings()
            self._skipped.clear()
            self.live = True

    def score(self, records: Sequence[ConsumerRecord], outcomes: Outcomes) -> None:
        """After `RegistryAway`, `position` is the record that must wait."""
        while records:
            self.advance(records[0].offset)
            count = len(records)
            if not self.live:
                until = self.to_replay[0].offset if self.to_replay else self.committed
                count = bisect.bisect_left(records, until, key=lambda record: record.offset)
            self._score_run(records[:count], outcomes)
            records = records[count:]

    def _score_run(self, records: Sequence[ConsumerRecord], outcomes: Outcomes) -> None:
        readable, rows, events, skipped, away = [], [], [], [], None
        read, end = self.work.decoder.read, records[-1].offset + 1
        for record in records:
            if self._skipped and record.offset in self._skipped:
                continue
            try:
                row, event = read(record)
            except RegistryAway as error:
                away, end = error, record.offset
                break
            except (ValueError, RegistryNeeded) as error:
                if not self.live:
                    continue
                if isinstance(error, RegistryNeeded):
                    raise
                unknown = isinstance(error, UnknownSchema)
                skipped += [record.offset] * unknown
                cause = "the registry lacks their schema" if unknown else str(error).partition(":")[0]
                outcomes.add_dead_letter(record, str(error), cause)
            else:
                readable.append(record)
                rows.append(row)
                events.append(event)
        if skipped:
            self._steps.append(Step(offset=self.position, skipped=skipped))
        if rows:
            self._detect(readable, rows, events, outcomes)
        self.position = end
        if away:
            raise away

    def _detect(
        self,
        records: list[ConsumerRecord],
        rows: list[dict[str, Any]],
        events: list[bytes],
        outcomes: Outcomes,
    ) -> None:
        self.model.keys.add_to(rows, records)
        if self.live and self.seed and self.seed.waiting:
            names = self.model.keys.records_for(rows)
            self._adopt(self.seed, names)
            # A second entity's events can be in any partition, so each may yet want its model.
            self._seed_changes += self.seed.remove(name for name, first in names.items() if first)
        found = self.model.detect(records, rows)
        if self.model.watches and (now := self.model.detector.now) is not None:
            self.clock.hear(now, records[-1].timestamp / 1000)
        if self.live:
            outcomes.add_detections(records, events, found, self.model.watches)
            self.work.health.see_roles(found.roles)
            self.work.health.see_keys(self.number, self.model.keys.records_for(rows[:_KEYS_SAMPLED]))
            for notice in found.notices:
                outcomes.add_notice(self.number, self.model.describe(notice, records[notice.row].offset))

    def _adopt(self, seed: Seed, names: Iterable[str]) -> None:
        wanted = [name for name in names if name in seed.waiting and name not in self._met]
        self._met.update(wanted)
        held = self.model.keys.held_by(self.model.detector) if wanted else set()
        if adopted := {name: seed.waiting[name] for name in wanted if name not in held}:
            self._steps.append(step := Step(offset=self.position, adopted=adopted))
            self.model.replay(step)

    def tick_due(self, wall: float) -> float | None:
        return self.clock.due(wall) if self.live and self.model.watches else None

    def tick(self, to: float, outcomes: Outcomes) -> None:
        self._steps.append(Step(offset=self.position, tick=to))
        for notice in self.model.detector.tick(to):
            outcomes.add_notice(self.number, self.model.describe(notice, None))

    def obey(self, commands: Sequence[ConsumerRecord], outcomes: Outcomes) -> None:
        if not (commands := [record for record in commands if record.offset >= self.control]):
            return
        values = [record.value for record in commands]
        if self.seed and self.seed.waiting:  # or a label would start its entities afresh
            self._adopt(self.seed, self.model.keys.records_for(labelled_events(values)))
        tuned, done = self.model.tuned, self.model.obey(values)
        for index, reason in done.refused.items():
            outcomes.add_refused_command(commands[index], reason)
        outcomes.commands += len(commands) * (self.number == 0)
        self.control = commands[-1].offset + 1
        self._steps.append(Step(offset=self.position, commands=done.obeyed, control=self.control))
        self._commands_unsaved += len(done.obeyed)
        # An erased key must leave the state topic at once, and so must the steps that may name it.
        # A new setting is stored with the option that it overrides, which a restart may change.
        self.must_checkpoint |= bool(done.forgotten) or self.model.tuned != tuned
        if self.seed:
            self._seed_changes += self.seed.remove(done.forgotten)

    def take_changes(self, checkpoint: bool) -> list[Message]:
        """The records that bring the state topic up to date. Commit them, or drop the model."""
        steps, self._steps = self._steps, []
        seed_changes, self._seed_changes = self._seed_changes, []
        records = [record for step in steps for record in self.writer.write_step(step)]
        if checkpoint:
            everything = self.unsaved_start
            self.manifest = msgspec.structs.replace(
                self.manifest,
                offset=self.position,
                keys=self.count_keys(),
                control=self.control,
                tuned=dict(self.model.tuned),
                heard=self.clock.heard,
            )
            records += self.writer.write(
                self.model.detector.checkpoint(everything), self.manifest, replace=everything
            )
            if self.seed and self.number == 0:
                seed_changes = self.seed.store() + seed_changes
            self.unsaved_start = self.must_checkpoint = False
            self.checkpointed_at, self._commands_unsaved = time.monotonic(), 0
        return [Message(self.topic, value, key, None, self.number) for key, value in records] + seed_changes


def due_for_checkpoint(partitions: Sequence[Partition], interval: float) -> list[Partition]:
    """Those that cannot wait, or else at most one: results wait while a checkpoint is written."""
    partitions = [partition for partition in partitions if partition.can_checkpoint]
    if urgent := [p for p in partitions if p.unsaved_start or p.must_checkpoint]:
        return urgent
    if sum(partition.unsaved for partition in partitions) > _REPLAY_RECORDS:
        interval = min(interval, _WORK_PER_CHECKPOINT * sum(p.checkpoint_seconds for p in partitions))
    due = [p for p in partitions if p.unsaved and time.monotonic() - p.checkpointed_at >= interval]
    return [max(due, key=lambda partition: partition.unsaved)] if due else []
