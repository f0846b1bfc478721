"""One membership of the consumer group: the partitions held, and the loop that scores them.

Any error ends the membership, and its clients and models go with it. So nothing here has to undo anything.
"""

import itertools
import logging
import time
import uuid
from functools import partial

from kafka import (
    ConsumerRebalanceListener,
    KafkaAdminClient,
    KafkaConsumer,
    OffsetAndMetadata,
    OffsetSpec,
    TopicPartition,
)
from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import KafkaTimeoutError
from kafka.structs import ConsumerGroupMetadata, MemberState

from .clients import POLL_RECORDS, Clients, close_all
from .connection import REQUEST_SECONDS
from .control.reader import ControlReader
from .errors import RegistryAway
from .messages import Outcomes
from .partition import Partition, Work, due_for_checkpoint
from .recovery import OWN_COMMIT, Recovery, progress_message
from .restoring import Restorer
from .topics import Topics
from .transaction import Committer
from .watch import TopicWatch

log = logging.getLogger(__name__)

_REGISTRY_SECONDS = 1
_SLOWEST_BYTES_A_SECOND = 100_000


class _Rebalances(ConsumerRebalanceListener):
    """Keeps partitions from being read until their models are ready. Runs on the client's I/O thread."""

    def __init__(self, consumer: KafkaConsumer, committer: Committer) -> None:
        self._consumer, self._committer = consumer, committer
        self.holding = False

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self.holding = True
        self._consumer.pause(*assigned)
        for source in assigned:
            self._consumer.seek(source, 0)  # any position will do; with none, the poll raises

    def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        self._committer.settle()  # the next generation would refuse its offsets


class Member:
    def __init__(self, clients: Clients, admin: KafkaAdminClient, topics: Topics, work: Work) -> None:
        self._clients, self._admin, self._topics = clients, admin, topics
        self._settings, self._metrics, self._health = clients.settings, work.metrics, work.health
        # Each commit has its own mark, so it shows whether anyone has committed since.
        self._marks = map(f"{OWN_COMMIT}{uuid.uuid4().hex}:{{}}".format, itertools.count())
        self._partitions: dict[TopicPartition, Partition] = {}
        self._without_schema: dict[TopicPartition, tuple[float, str]] = {}
        self._membership = ConsumerGroupMetadata()
        self._stable_at = time.monotonic()
        self._committer = Committer(clients, topics.smallest_limit)
        self._recovery = Recovery(clients, admin, topics, work)
        self._restorer = Restorer(self._recovery.restore, work.metrics)
        self._control = ControlReader(clients, admin, topics.control) if topics.control else None
        self._consumer = clients.group_member()
        self._listener = _Rebalances(self._consumer, self._committer)
        self._watch = TopicWatch(clients, admin, topics)

    def run(self) -> None:
        """Score until asked to stop, then checkpoint."""
        self._consumer.subscribe([self._topics.input.name], listener=self._listener)
        # This loads the topic's metadata. Joining without it assigns no partitions.
        self._consumer.beginning_offsets([TopicPartition(self._topics.input.name, 0)])
        while not self._clients.stopping.is_set():
            self._step()
        for partition in self._partitions.values():
            if (
                partition.unsaved
                and partition.can_checkpoint
                and self._membership.state == MemberState.STABLE
            ):
                self._commit(Outcomes(self._topics), [partition])
        self._committer.finish()
        log.info("Committed and stopped")

    def close(self) -> None:
        for number in range(self._topics.input.partitions):
            self._metrics.forget_partition(number)
        close_all(self._watch, self._committer, self._consumer, self._control, self._recovery)

    def _step(self) -> None:
        polled = self._poll()
        # Read at once: these records belong to this generation, and the client can move on between polls.
        self._membership = self._consumer.group_metadata()
        answers = self._watch.broker_answers()
        if self._membership.state != MemberState.STABLE:
            # The client never finishes a rejoin that new metadata began and a poll's timeout interrupted.
            if time.monotonic() - self._stable_at > REQUEST_SECONDS:
                raise KafkaTimeoutError(f"the group did not settle in {REQUEST_SECONDS} s")
        else:
            if self._listener.holding:
                self._listener.holding = False
                self._take_assignment()  # seeks, so anything polled before the rebalance comes again
            else:
                self._work(polled)
            self._take_restored()
            self._stable_at = time.monotonic()
        self._metrics.report_health(answers)

    def _poll(self) -> dict[TopicPartition, list[ConsumerRecord]]:
        polled = self._consumer.poll(timeout_ms=5 if self._restorer.waiting else 100)
        if sum(map(len, polled.values())) < POLL_RECORDS:
            # With no backlog, what arrives during the running transaction should make the very next one.
            self._committer.finish()
            for source, records in self._consumer.poll(timeout_ms=5).items():
                polled.setdefault(source, []).extend(records)
        return polled

    def _work(self, polled: dict[TopicPartition, list[ConsumerRecord]]) -> None:
        outcomes = Outcomes(self._topics)
        self._obey(outcomes)
        for source, partition in self._partitions.items():
            self._score(source, partition, polled.get(source, []), outcomes)
        self._tick(outcomes)
        partitions = list(self._partitions.values())
        self._commit(outcomes, due_for_checkpoint(partitions, self._settings.checkpoint_interval))
        for source, partition in self._partitions.items():
            end = self._consumer.highwater(source)
            partition.clock.caught_up |= end is not None and partition.position >= end
            self._metrics.lag.labels(partition.number).set(max(0, (end or 0) - partition.committed))
        waits = (why for _, why in self._without_schema.values())
        self._metrics.report_trouble("registry", next(waits, None))

    def _obey(self, outcomes: Outcomes) -> None:
        live = [partition for partition in self._partitions.values() if partition.live]
        if self._control and live:
            commands = self._control.read(min(partition.control for partition in live))
            for partition in live:
                partition.obey(commands, outcomes)

    def _score(
        self, source: TopicPartition, partition: Partition, records: list[ConsumerRecord], outcomes: Outcomes
    ) -> None:
        try:
            partition.score(records, outcomes)
        except RegistryAway as error:
            self._without_schema[source] = (time.monotonic() + _REGISTRY_SECONDS, f"{error}; waiting for it")
            self._consumer.pause(source)
            self._consumer.seek(source, partition.position)
            return
        # Transaction markers and aborted records take up offsets too.
        partition.advance(self._consumer.position(source, timeout_ms=0) or partition.position)
        if records:
            self._without_schema.pop(source, None)
        elif source in self._without_schema and time.monotonic() > self._without_schema[source][0]:
            self._consumer.resume(source)

    def _tick(self, outcomes: Outcomes) -> None:
        now = time.time()
        due = {source: t for source, partition in self._partitions.items() if (t := partition.tick_due(now))}
        if due:
            # Only the leader can tell a quiet partition from one that this instance cannot read.
            for source, end in self._clients.offsets(self._admin, due, OffsetSpec.LATEST).items():
                if self._partitions[source].position >= end:
                    self._partitions[source].tick(due[source], outcomes)

    def _take_assignment(self) -> None:
        assigned = sorted(self._consumer.assignment())
        held, self._partitions, self._without_schema = self._partitions, {}, {}
        for partition in held.values():
            self._metrics.forget_partition(partition.number)
        self._committer.take_over([source.partition for source in assigned])
        self._recovery.forget_what_was_read()
        self._restorer.waiting.clear()
        for source in assigned:
            commit = self._clients.call(partial(self._consumer.committed, source, metadata=True))
            commit = commit and OffsetAndMetadata(commit.offset, commit.metadata)
            # A model still stands if nobody else has committed for its partition in the meantime.
            if commit and source in held and held[source].commit == commit:
                self._hold(held[source])
            else:
                self._restorer.waiting[source.partition] = commit
        self._announce()

    def _take_restored(self) -> None:
        if partition := self._restorer.next_ready():
            self._hold(partition)
            self._announce()

    def _hold(self, partition: Partition) -> None:
        source = TopicPartition(self._topics.input.name, partition.number)
        self._partitions[source] = partition
        partition.advance(partition.position)
        self._metrics.keys.labels(partition.number).set_function(partition.count_keys)
        self._consumer.seek(source, partition.position)
        self._consumer.resume(source)

    def _announce(self) -> None:
        if not self._restorer.waiting:
            if not self._partitions:
                self._metrics.report_trouble("unscored", None)
            numbers = sorted(source.partition for source in self._partitions)
            log.info("Scoring partitions %s of %s", numbers, self._settings.input)

    def _commit(self, outcomes: Outcomes, checkpointed: list[Partition]) -> None:
        """One transaction: the outcomes, steps, checkpoints, offsets, and a lasting copy of the offsets."""
        began = time.monotonic()
        saving = [partition.number for partition in checkpointed]
        offsets, state, progress = {}, [], []
        for source, partition in self._partitions.items():
            state += (changes := partition.take_changes(checkpoint=partition.number in saving))
            if changes or partition.position > partition.committed:
                offset = partition.committed = max(partition.position, partition.committed)
                offsets[source] = partition.commit = OffsetAndMetadata(offset, next(self._marks))
                progress.append(progress_message(self._topics, partition.number, offset))
        if not offsets:
            return
        state_bytes = sum(len(message.value or b"") for message in state)

        def count() -> None:
            self._health.count(outcomes, self._topics.input.partitions)
            self._metrics.checkpoint_bytes.inc(state_bytes)

        self._committer.start(outcomes.messages + state + progress, offsets, self._membership, count)
        if checkpointed:
            log.debug("Checkpointing partitions %s: %d bytes", saving, state_bytes)
            # The client can hang when a broker dies, so a small checkpoint does not get the whole timeout.
            enough = REQUEST_SECONDS + state_bytes / _SLOWEST_BYTES_A_SECOND
            self._committer.finish(min(enough, self._settings.transaction_timeout))
        for partition in checkpointed:
            partition.checkpoint_seconds = time.monotonic() - began
            log.debug("Checkpointed partition %d at offset %d", partition.number, partition.position)
