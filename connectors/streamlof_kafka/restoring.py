"""Restores partitions on another thread, so that the instance stays in its group however long that takes."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeAlias

from kafka import OffsetAndMetadata

from .clients import in_background
from .metrics import Metrics
from .partition import Partition

log = logging.getLogger(__name__)

_SLOW_SECONDS = 30

Commit: TypeAlias = OffsetAndMetadata | None


class Restorer:
    """One partition at a time. `waiting` has the group's commit for each partition that is wanted."""

    def __init__(self, restore: Callable[[int, Commit], Partition], metrics: Metrics) -> None:
        self._restore, self._metrics = restore, metrics
        self.waiting: dict[int, Commit] = {}
        self._running: tuple[int, Commit, float, Future[Partition]] | None = None

    def next_ready(self) -> Partition | None:
        """Never waits. Raises what a restore has raised."""
        partition = self._collect()
        if self.waiting and not self._running:
            number, commit = next(iter(self.waiting.items()))
            log.info("Restoring partition %d", number)
            self._running = (
                number,
                commit,
                time.monotonic(),
                in_background(lambda: self._restore(number, commit)),
            )
        why, seconds = None, 0.0
        if self.waiting and self._running:
            seconds = time.monotonic() - self._running[2]
            why = f"partition {self._running[0]} has been restoring for {seconds:.0f} s"
        self._metrics.report_trouble("restoring", why, quietly=seconds < _SLOW_SECONDS)
        return partition

    def _collect(self) -> Partition | None:
        if not self._running or not self._running[3].done():
            return None
        (number, commit, began, done), self._running = self._running, None
        # After a rebalance the work still counts, unless another instance has committed in the meantime.
        if number not in self.waiting or self.waiting[number] != commit:
            return None
        partition = done.result()
        del self.waiting[number]
        self._metrics.restore_seconds.labels(number).set(time.monotonic() - began)
        log.info(
            "Restored partition %d: %d keys at offset %d, results resume at %d",
            *(number, partition.manifest.keys, partition.position, partition.committed),
        )
        return partition
