"""The keys that have a model, least recently seen first, and what has changed since the last checkpoint."""

import copy
import heapq
import itertools
import math
from collections import OrderedDict
from collections.abc import Iterable
from typing import Any

import msgspec

from streamlof.engine.clock import CONFIRMING, ROWS_TO_CONFIRM
from streamlof.fields.roles import Evidence

# A key's standing is the table's floor at its last row, plus this for each further row, up to this many.
# The floor rises to the standing of each key evicted, so even the best established gives way once long gone.
_STANDING_A_ROW, _ESTABLISHED_ROWS = 10, 300


class KeyState(msgspec.Struct):
    """The read stage's part of a key's state."""

    serial: int = 0  # orders the keys by their last row
    seen_at: float = -math.inf  # the stream's elapsed time at that row,
    floor: int = 0  # and the table's floor
    rows: int = 0
    born: int = 0
    evidence: dict[str, Evidence] | None = None


class Entry(KeyState, eq=False, gc=False):
    """A key and its state. The stream furnishes it with the other stages' parts at their first use."""

    key: str = ""
    stored: bool = False  # a checkpoint holds a record of it
    parts: Any = None  # by the stages' slots; the first is its model
    addresses: bytes = b""  # of those parts, as a job takes them

    def state(self) -> KeyState:
        return KeyState(self.serial, self.seen_at, self.floor, self.rows, self.born, self.evidence)

    def rank(self) -> tuple[int, int, str]:
        return self.floor + 1 + _STANDING_A_ROW * min(self.rows - 1, _ESTABLISHED_ROWS), self.serial, self.key


class TableState(msgspec.Struct):
    serial: int = 0  # as of the last `saved()`
    created: int = 0
    floor: int = 0
    has_evicted: bool = False
    first_time: float = math.inf  # keys from before rows had times are idle from then


class KeyTable:
    """A lone detector has an empty one, and is its `common` entry."""

    def __init__(
        self, max_keys: int, max_idle: float, state: TableState | None = None, entries: Iterable[Entry] = ()
    ) -> None:
        self.max_keys, self.max_idle, self.state = max_keys, max_idle, state or TableState()
        self.common = Entry()  # judges the keys that are not ready
        self.stranger = Entry()  # stands in for an unknown key when nothing is learnt
        self.entries = OrderedDict((entry.key, entry) for entry in sorted(entries, key=lambda e: e.serial))
        self.serial = self._checkpointed = max(
            [self.state.serial, *(e.serial for e in self.entries.values())]
        )
        self.departed: list[tuple[int, Entry]] = []  # each with the serial of the row that evicted it
        self.graph_bytes = self.runs_while_full = 0  # for the score stage
        self._marked: dict[str, None] = {}
        self._evicted: dict[str, None] = {}
        self._ranks: list[tuple[int, int, str]] | None = None  # a heap; an item may be lower than is true
        self._undo: dict[Entry, KeyState] | None = None

    def touch(self, key: str | None, elapsed: float, doubt: int) -> Entry | None:
        """The entry for a row that is about to be learnt. Evicts the keys that this row pushes out."""
        self.serial += 1
        if doubt == CONFIRMING:  # the rows that announced the jump came after it
            for earlier in itertools.islice(reversed(self.entries.values()), ROWS_TO_CONFIRM - 1):
                if earlier.serial > self.serial - ROWS_TO_CONFIRM:
                    self.mark(earlier).seen_at = elapsed
        if key is None:
            return None
        entry = self.entries.get(key)
        if entry is None:
            entry = self.add(Entry(born=self.state.created, key=key))
        else:
            self.entries.move_to_end(key)
        if self._undo is not None and entry not in self._undo:
            self._keep(entry)
        entry.serial, entry.seen_at, entry.floor = self.serial, elapsed, self.state.floor
        entry.rows += 1
        if self.max_idle < math.inf:
            self.evict_idle(elapsed)
        return entry

    def add(self, entry: Entry) -> Entry:
        self.evict_down_to(self.max_keys - 1)
        self.state.created += 1
        self.entries[entry.key], entry.stored = entry, entry.key in self._evicted
        self._evicted.pop(entry.key, None)
        if self._ranks is not None and len(self._ranks) > 2 * len(self.entries):
            self._ranks = None
        elif self._ranks is not None:
            heapq.heappush(self._ranks, (0, 0, entry.key))
        return entry

    def mark(self, entry: Entry) -> Entry:
        """Note that an entry is about to change, other than by learning a row."""
        if self._undo is not None and entry not in self._undo:
            self._keep(entry)
        if self.entries.get(entry.key) is entry:
            self._marked[entry.key] = None
        return entry

    # Eviction

    def remove(self, entry: Entry) -> None:
        del self.entries[entry.key]
        self._marked.pop(entry.key, None)
        self.departed.append((self.serial, entry))
        if entry.stored:
            self.unstore(entry.key)

    def unstore(self, key: str) -> None:
        self._evicted[key] = None

    def evict_idle(self, elapsed: float) -> None:
        if elapsed < self.state.first_time:
            self.state.first_time = elapsed
        while self.entries:
            oldest = next(iter(self.entries.values()))
            if not elapsed - max(oldest.seen_at, self.state.first_time) > self.max_idle:
                return
            self.remove(oldest)
            self.state.has_evicted = True

    def evict_down_to(self, count: int) -> None:
        """The least established go first."""
        while len(self.entries) > count:
            if self._ranks is None:
                self._ranks = sorted(entry.rank() for entry in self.entries.values())
            rank = heapq.heappop(self._ranks)
            entry = self.entries.get(rank[2])
            if entry is not None and entry.rank() != rank:
                heapq.heappush(self._ranks, entry.rank())
            elif entry is not None:
                self.remove(entry)
                self.state.floor, self.state.has_evicted = max(self.state.floor, rank[0]), True

    # A batch that raises must leave the table as it was

    def _keep(self, entry: Entry) -> None:
        assert self._undo is not None
        kept = self._undo[entry] = entry.state()
        kept.evidence = kept.evidence and copy.deepcopy(kept.evidence)

    def begin(self) -> None:
        self._undo, self._before = {}, (self.serial, copy.copy(self.state))
        self._keep(self.common)

    def commit(self) -> None:
        self._undo = None

    def roll_back(self) -> None:
        assert self._undo is not None
        for entry, kept in self._undo.items():
            for name in kept.__struct_fields__:
                setattr(entry, name, getattr(kept, name))
        every = [*self.entries.values(), *(entry for _, entry in self.departed)]
        earlier = sorted((entry for entry in every if entry.serial), key=lambda entry: entry.serial)
        self.entries = OrderedDict((entry.key, entry) for entry in earlier)
        stored = [*self._evicted, *(entry.key for entry in every if entry.stored)]
        self._evicted = dict.fromkeys(key for key in stored if key not in self.entries)
        self._marked = dict.fromkeys(e.key for e in earlier if e.key in self._marked)
        self._marked |= dict.fromkeys(entry.key for _, entry in self.departed if entry.serial)
        (self.serial, self.state), self.departed, self._ranks, self._undo = self._before, [], None, None

    # Checkpoints

    def saved(self) -> TableState:
        self.state.serial = self.serial
        return self.state

    def take_changes(self, full: bool) -> tuple[list[Entry], list[str]]:
        """The entries changed and the keys evicted since the last call."""
        since = 0 if full else self._checkpointed
        recent = list(
            itertools.takewhile(lambda entry: entry.serial > since, reversed(self.entries.values()))
        )
        changed = [self.entries[key] for key in self._marked if self.entries[key].serial <= since] + recent[
            ::-1
        ]
        for entry in changed:
            entry.stored = True
        evicted, self._evicted, self._marked, self._checkpointed = list(self._evicted), {}, {}, self.serial
        return changed, evicted
