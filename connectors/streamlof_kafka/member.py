"""One membership of the consumer group: the partitions held, and the loop that scores them.

Any error ends the membership, and its clients and models go with it. So nothing here has to undo anything.
"""

import logging
import time
import uuid
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from kafka import (
    ConsumerRebalanceListener,
    KafkaAdminClient,
    KafkaConsumer,
    OffsetAndMetadata,
    TopicPartition,
)
from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import KafkaTimeoutError
from kafka.structs import ConsumerGroupMetadata, MemberState

from .clients import POLL_RECORDS, REQUEST_SECONDS, Clients, close_all
from .messages import Outcomes
from .metrics import Metrics
from .partition import Partition
from .recovery import OWN_COMMIT, Recovery, progress_message
from .topics import Topics
from .transaction import Committer
from .watch import InputWatch

if TYPE_CHECKING:
    from streamlof import PerKey

log = logging.getLogger(__name__)

# An instance that takes over should not have more than a few seconds of replay to do...
_REPLAY_RECORDS = 100_000
# ...unless keeping to that would spend over a tenth of the time on checkpoints.
_WORK_PER_CHECKPOINT = 10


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
    def __init__(
        self, clients: Clients, admin: KafkaAdminClient, topics: Topics, template: "PerKey", metrics: Metrics
    ) -> None:
        self._clients, self._admin, self._topics = clients, admin, topics
        self._template, self._metrics, self._settings = template, metrics, clients.settings
        self._signature = OWN_COMMIT + uuid.uuid4().hex
        self._partitions: dict[TopicPartition, Partition] = {}
        self._membership = ConsumerGroupMetadata()
        self._stable_at = time.monotonic()
        self._committer = Committer(clients, topics.smallest_limit)
        self._watch = InputWatch(admin, clients.settings, topics.input)
        self._consumer = clients.group_member()
        self._listener = _Rebalances(self._consumer, self._committer)

    def run(self) -> None:
        """Score until asked to stop, then checkpoint."""
        self._consumer.subscribe([self._topics.input.name], listener=self._listener)
        # This loads the topic's metadata. Joining without it assigns no partitions.
        self._consumer.beginning_offsets([TopicPartition(self._topics.input.name, 0)])
        while not self._clients.stopping.is_set():
            self._step()
        for partition in self._partitions.values():
            if partition.unsaved and self._membership.state == MemberState.STABLE:
                self._commit(Outcomes(self._topics), [partition])
        self._committer.finish()
        log.info("Committed and stopped")

    def close(self) -> None:
        for number in range(self._topics.input.partitions):
            self._metrics.forget_partition(number)
        close_all(self._committer, self._consumer)

    def _step(self) -> None:
        polled = self._poll()
        # Read at once: these records belong to this generation, and the client can move on between polls.
        self._membership = self._consumer.group_metadata()
        self._metrics.report_health(self._watch.broker_answers())
        if self._membership.state != MemberState.STABLE:
            # The client never finishes a rejoin that new metadata began and a poll's timeout interrupted.
            if time.monotonic() - self._stable_at > REQUEST_SECONDS:
                raise KafkaTimeoutError(f"the group did not settle in {REQUEST_SECONDS} s")
            return
        if self._listener.holding:
            self._listener.holding = False
            self._take_assignment()  # seeks, so anything polled before the rebalance comes again
        else:
            self._score(polled)
        self._stable_at = time.monotonic()

    def _poll(self) -> dict[TopicPartition, list[ConsumerRecord]]:
        polled = self._consumer.poll(timeout_ms=100)
        if sum(map(len, polled.values())) < POLL_RECORDS:
            # With no backlog, what arrives during the running transaction should make the very next one.
            self._committer.finish()
            for source, records in self._consumer.poll(timeout_ms=5).items():
                polled.setdefault(source, []).extend(records)
        return polled

    def _score(self, polled: dict[TopicPartition, list[ConsumerRecord]]) -> None:
        outcomes = Outcomes(self._topics)
        for source, partition in self._partitions.items():
            if records := polled.get(source):
                partition.score(records, outcomes)
                partition.position = records[-1].offset + 1
            # Transaction markers and aborted records take up offsets too.
            partition.position = self._consumer.position(source, timeout_ms=0) or partition.position
        self._commit(outcomes, self._due_for_checkpoint())
        for source, partition in self._partitions.items():
            end = self._consumer.highwater(source) or 0
            self._metrics.lag.labels(partition.number).set(max(0, end - partition.committed))

    def _take_assignment(self) -> None:
        assigned = sorted(self._consumer.assignment())
        held, self._partitions = self._partitions, {}
        for source in held.keys() - assigned:
            self._metrics.forget_partition(held.pop(source).number)
        self._committer.take_over([source.partition for source in assigned])
        with closing(Recovery(self._clients, self._admin, self._topics, self._template)) as recovery:
            for source in assigned:
                commit = self._clients.call(partial(self._consumer.committed, source, metadata=True))
                partition = held.pop(source, None)
                # A model still stands if nobody else has committed for its partition in the meantime.
                if not (partition and commit and commit.metadata == self._signature):
                    partition = self._restore(recovery, source.partition, commit)
                self._partitions[source] = partition
                self._consumer.seek(source, partition.position)
                self._consumer.resume(source)
        log.info(
            "Scoring partitions %s of %s", [source.partition for source in assigned], self._settings.input
        )

    def _restore(self, recovery: Recovery, number: int, commit: OffsetAndMetadata | None) -> Partition:
        began = time.monotonic()
        log.info("Restoring partition %d", number)
        partition = recovery.restore(number, commit)
        self._metrics.restore_seconds.labels(number).set(time.monotonic() - began)
        self._metrics.keys.labels(number).set_function(lambda: len(partition.model.keys))
        self._metrics.report_health(True)
        log.info(
            "Restored partition %d: %d keys at offset %d, results resume at %d",
            *(number, len(partition.model.keys), partition.position, partition.committed),
        )
        return partition

    def _due_for_checkpoint(self) -> list[Partition]:
        """New models, and at most one other: results wait while a checkpoint is written."""
        partitions = self._partitions.values()
        if new := [partition for partition in partitions if partition.unsaved_start]:
            return new
        now = time.monotonic()
        long_replay = sum(partition.unsaved for partition in partitions) > _REPLAY_RECORDS
        spacing = _WORK_PER_CHECKPOINT * sum(partition.checkpoint_seconds for partition in partitions)
        interval = self._settings.checkpoint_interval
        if long_replay:
            interval = min(interval, spacing)
        due = [p for p in partitions if p.unsaved and now - p.checkpointed_at >= interval]
        return [max(due, key=lambda partition: partition.unsaved)] if due else []

    def _commit(self, outcomes: Outcomes, checkpointed: list[Partition]) -> None:
        """One transaction: results, dead letters, checkpoints, offsets, and a lasting copy of the offsets."""
        began = time.monotonic()
        saving = [partition.number for partition in checkpointed]
        offsets, progress = {}, []
        for source, partition in self._partitions.items():
            if partition.position > partition.committed or partition.number in saving:
                offset = partition.committed = max(partition.position, partition.committed)
                offsets[source] = OffsetAndMetadata(offset, self._signature)
                progress.append(progress_message(self._topics, partition.number, offset))
        if not offsets:
            return
        state = [m for partition in checkpointed for m in partition.checkpoint(self._topics.state.name)]
        state_bytes = sum(len(message.value or b"") for message in state)

        def count() -> None:
            self._metrics.results.inc(outcomes.results)
            self._metrics.alerts.inc(outcomes.alerts)
            self._metrics.dead_letters.inc(outcomes.dead_letters)
            self._metrics.checkpoint_bytes.inc(state_bytes)

        self._committer.start(outcomes.messages + state + progress, offsets, self._membership, count)
        if checkpointed:
            log.debug("Checkpointing partitions %s: %d bytes", saving, state_bytes)
            self._committer.finish(self._settings.transaction_timeout)
        for partition in checkpointed:
            partition.checkpoint_seconds = time.monotonic() - began
            log.debug("Checkpointed partition %d at offset %d", partition.number, partition.position)
