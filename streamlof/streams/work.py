"""What goes down the pipeline: rows with one layout of columns, and a job of them for each table of keys.

A stage cannot tell a row from a batch. `RowWork` is a batch of one whose arrays are used again, so that a
call costs little more than its crossings into compiled code.
"""

import functools
import itertools
import struct
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from streamlof.engine.handles import Offer
from streamlof.engine.jit.compiler import Entry as Kernel
from streamlof.engine.jit.compiler import thread_limit
from streamlof.engine.job import BAD, JOB, NOT_READY, REFUSED, SOUND
from streamlof.errors import BadRow
from streamlof.fields.layout import Layout
from streamlof.fields.rows import Row
from streamlof.streams.keys import Entry, KeyTable

_ROWS_WORTH_A_THREAD = 500
_TASKS_A_THREAD = 8  # keys differ in cost, so threads take small shares in turn


class BoundJob:
    """The arrays of an engine's `Job`, under the same names, and its `address`."""

    values: np.ndarray
    carried: np.ndarray
    times: np.ndarray
    clocks: np.ndarray
    doubts: np.ndarray
    uses: np.ndarray

    def __init__(self, table: KeyTable, offer: Offer, read: dict[str, np.ndarray], explained: bool) -> None:
        """`read` has the arrays that come from reading."""
        count = len(read["times"])
        self.table, self.columns, self.layout = table, offer.columns, offer.layout
        vars(self).update(read)
        self.scores, self.thresholds = np.full((2, count), np.nan)
        self.verdicts, self.kinds, self.shared = np.zeros((3, count), np.int64)
        self.rates = np.zeros(self.values.shape, bool)
        # Pages that no outlier writes to are never allocated.
        self.blame, self.expected = np.zeros((2, count if explained else 0, len(offer.columns)))

    def route(self, entries: list[Entry], runs: np.ndarray, slots: int) -> None:
        """`runs` has each row's place in `entries`, or -1. For the cache, a key takes its rows at once."""
        self.entries, self.runs, self.slots = entries, runs, slots
        sizes = np.bincount(runs + 1, minlength=len(entries) + 1)
        narrow = (runs + 1).astype(np.min_scalar_type(len(entries)))  # NumPy sorts 16 bits by radix
        self.order, self.edges = np.argsort(narrow, kind="stable")[sizes[0] :], np.cumsum(sizes) - sizes[0]
        self.parts = np.frombuffer(bytearray(b"".join([entry.addresses for entry in entries])), np.int64)
        self.growth = np.zeros(len(entries), np.int64)
        self._threads = min(thread_limit(), len(entries), len(self.order) // _ROWS_WORTH_A_THREAD)
        self.tasks = self._threads * _TASKS_A_THREAD if self._threads > 1 else 1
        self._held = JOB.create({name: value for name, value in vars(self).items() if name in JOB.defaults})
        self.address = self._held.address

    def call(self, kernel: Kernel, *arguments: int) -> None:
        """Call `kernel(job, *arguments)`, which returns 1, and let other threads work meanwhile."""
        if not kernel.call_without_gil(self.address, *arguments):
            raise MemoryError("the engine ran out of memory")

    def by_key(self, kernel: Kernel, *arguments: int) -> None:
        """Call `kernel(job, first, last, *arguments)` over all the runs, in `tasks` shares, on every core."""
        if self.tasks == 1:
            self.call(kernel, 0, len(self.entries), *arguments)
            return
        cuts = np.unique(
            np.searchsorted(self.edges, np.linspace(0, len(self.order), self.tasks + 1))
        ).tolist()
        _ = kernel.call_without_gil  # compiled by one thread
        with ThreadPoolExecutor(self._threads) as pool:
            list(pool.map(lambda runs: self.call(kernel, *runs, *arguments), itertools.pairwise(cuts)))

    def grown(self) -> int:
        return int(self.growth.sum())

    def has_unready(self) -> bool:
        return bool((self.verdicts == NOT_READY).any())


class RowJob(BoundJob):
    def __init__(self, table: KeyTable, offer: Offer, slots: int) -> None:
        width = len(offer.columns)
        cells = np.zeros(width + 4)
        doubts, uses = cells[-2:].view(np.int64).reshape(2, 1)
        read = {"values": cells[None, :width], "carried": np.zeros((1, width), bool), "doubts": doubts}
        super().__init__(
            table, offer, read | {"times": cells[-4:-3], "clocks": cells[-3:-2], "uses": uses}, True
        )
        self.route([table.common], np.zeros(1, np.int64), slots)
        self.write = functools.partial(struct.Struct(f"{width + 2}d2q").pack_into, cells.data, 0)
        self.write_values = functools.partial(struct.Struct(f"{width}d").pack_into, cells.data, 0)
        # A memoryview reads and writes one item several times faster than NumPy.
        self.is_shared = self.shared.data
        self.score, self.threshold, self.verdict = self.scores.data, self.thresholds.data, self.verdicts.data
        self._parts, self._growth, self._routed = self.parts.data.cast("B"), self.growth.data, True

    def reroute(self, entry: Entry | None) -> None:
        if entry is not None:
            self._parts[:] = entry.addresses
            self.entries = [entry]
        else:
            self.scores[0], self.thresholds[0], self.verdicts[0], self.growth[0] = np.nan, np.nan, BAD, 0
            self.entries = []
        if self._routed != (entry is not None):
            self._routed = entry is not None
            self.runs[0], self.edges[1] = self._routed - 1, self._routed

    def call(self, kernel: Kernel, *arguments: int) -> None:
        kernel.call(self.address, *arguments)

    def by_key(self, kernel: Kernel, *arguments: int) -> None:
        kernel.call(self.address, 0, self._routed, *arguments)

    def grown(self) -> int:
        return self._growth[0]

    def has_unready(self) -> bool:
        return self.verdict[0] == NOT_READY


class Work:
    """Stages may overwrite the findings of the first job: they are the result."""

    def __init__(self, layout: Layout, jobs: Sequence[BoundJob], mode: int, start: int = 0) -> None:
        self.layout, self.jobs, self.job, self.mode = layout, jobs, jobs[0], mode
        self.start = start  # the position of its first row in the caller's batch
        self.keys: Sequence[Sequence[str | None]] = ()  # for each table, each row's key
        self.strangers: dict[float, str] = {}
        self.errors: dict[int, BadRow] = {}
        self.evicted: Sequence[tuple[int, KeyTable, Entry]] = ()  # each by the learning of which row
        self.raises = False  # the call will raise, so nobody sees its results
        self.in_incident = np.zeros(len(self.job.times), bool)
        self.notices: Sequence[Any] = ()
        self.findings: dict[str, Any] = {}  # for a stage's own use, under its name


class RowWork(Work):
    jobs: Sequence[RowJob]
    job: RowJob

    def __init__(self, layout: Layout, jobs: Sequence[RowJob]) -> None:
        super().__init__(layout, jobs, 0)
        self.is_inside: Any = self.in_incident.data
        self._plain, self._carries = True, False

    def hold(self, row: Row, mode: int) -> None:
        self.mode, self.notices = mode, ()
        if row.keys:
            self.keys = [*zip(row.keys)]
        for job in self.jobs:
            job.write(*row.values, row.time, row.now, row.doubt, REFUSED if row.error else SOUND)
        lessons = row.lessons
        if row.error or not self._plain or (lessons and (lessons.strangers or lessons.carried)):
            self._hold_the_rest(row)

    def _hold_the_rest(self, row: Row) -> None:
        carried = row.lessons.carried if row.lessons else ()
        if carried or self._carries:
            for job in self.jobs:
                job.carried[:] = carried_mask(self.layout, [carried])
        self._carries = bool(carried)
        self.strangers = row.lessons.strangers if row.lessons else {}
        self.errors, self.raises = {0: row.error} if row.error else {}, row.error is not None
        self._plain = not (carried or row.error or self.strangers)


def carried_mask(layout: Layout, names: Sequence[Sequence[str] | None]) -> np.ndarray:
    """By row and column number, from the names of each row's carried fields."""
    patterns: dict[tuple[str, ...], int] = {}
    places = [patterns.setdefault(tuple(() if row is None else row), len(patterns)) for row in names]
    masks = np.zeros((len(patterns), layout.width), bool)
    for mask, pattern in zip(masks, map(frozenset, patterns), strict=True):
        for field, columns in layout.features:
            mask[columns] = field.name in pattern
    return masks[places]
