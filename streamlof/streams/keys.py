"""The keys that have a model, least recently seen first, and what has changed since the last checkpoint."""

import itertools
import math
from collections import OrderedDict
from collections.abc import Iterable

from streamlof.engine.handles import CompiledModel
from streamlof.streams.stream import Plan

GRAPH_BYTES = 700 << 20  # past this, keys keep only their rows, and their graphs are rebuilt on demand
_SHED_SHARE = 20  # a twentieth of the keys give up their graphs at a time


class Entry:
    __slots__ = ("model", "seen_at", "serial", "stored")

    def __init__(
        self, model: CompiledModel, serial: int = 0, seen_at: float = -math.inf, stored: bool = False
    ):
        self.model, self.serial, self.seen_at = model, serial, seen_at
        self.stored = stored  # a checkpoint holds a record of this key


class KeyTable:
    def __init__(self, plan: Plan, entries: Iterable[tuple[str, Entry]] = ()) -> None:
        self._plan = plan
        self.entries = OrderedDict(sorted(entries, key=lambda item: item[1].serial))
        self.serial = self._checkpointed = max((entry.serial for entry in self.entries.values()), default=0)
        self._evicted: dict[str, None] = {}
        self._dropped: list[CompiledModel] = []  # evicted, but perhaps still in a job
        self._graph_bytes = self._runs_while_full = 0

    def touch(self, key: str, now: float) -> CompiledModel:
        """The model for a row that is about to be learnt. Evicts the keys that this row pushes out."""
        entries = self.entries
        entry = entries.get(key)
        if entry is None:
            entry = entries[key] = Entry(CompiledModel(self._plan.engine), stored=key in self._evicted)
            self._evicted.pop(key, None)
            if len(entries) > self._plan.max_keys:
                self._evict_oldest()
        else:
            entries.move_to_end(key)
        entry.serial = self.serial = self.serial + 1
        entry.seen_at = now
        if self._plan.max_idle < math.inf:
            while now - next(iter(entries.values())).seen_at > self._plan.max_idle:
                self._evict_oldest()
        return entry.model

    def _evict_oldest(self) -> None:
        key, entry = self.entries.popitem(last=False)
        self._dropped.append(entry.model)
        if entry.stored:
            self._evicted[key] = None

    @property
    def allowance(self) -> int:
        return GRAPH_BYTES - self._graph_bytes

    def settle(self, growth: int, runs: int) -> None:
        """Account for a finished job. While memory is short, idle keys make room for busy ones."""
        self._graph_bytes += growth
        while self._dropped:
            self._graph_bytes -= self._dropped.pop().drop_graphs()
        if self._graph_bytes > 0.99 * GRAPH_BYTES:
            self._runs_while_full += runs
            if self._runs_while_full >= len(self.entries):
                self._runs_while_full = 0
                self._shed_idle_graphs()

    def _shed_idle_graphs(self) -> None:
        freed = itertools.accumulate(entry.model.drop_graphs() for entry in self.entries.values())
        total = 0
        for total in freed:
            if total >= GRAPH_BYTES // _SHED_SHARE:
                break
        self._graph_bytes -= total

    def revise_all(self, latest: float) -> None:
        """Every model is about to be edited outside a job."""
        self._checkpointed = self._graph_bytes = 0
        for entry in self.entries.values():
            entry.model.drop_graphs()
            entry.seen_at = min(entry.seen_at, latest)

    def take_changes(self, full: bool) -> tuple[list[str], list[str]]:
        """The keys changed and the keys evicted since the last call."""
        since = 0 if full else self._checkpointed
        changed = list(
            itertools.takewhile(lambda key: self.entries[key].serial > since, reversed(self.entries))
        )
        for key in changed:
            self.entries[key].stored = True
        evicted, self._evicted, self._checkpointed = list(self._evicted), {}, self.serial
        return changed[::-1], evicted
