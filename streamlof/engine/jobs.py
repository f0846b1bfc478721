"""Handing rows to the engine: one at a time through a reused job, or many at once on every core."""

import functools
import itertools
import struct
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from streamlof.engine import step
from streamlof.engine.handles import CompiledModel
from streamlof.engine.jit.structs import Floats, Ints, Table
from streamlof.engine.model import COLUMN

UNLIMITED = 1 << 60  # bytes
_ROWS_WORTH_A_THREAD = 500
_TASKS_A_THREAD = 8  # keys differ in cost, so threads take small shares in turn
_ROWS_WORTH_A_COPY = 10_000


def _cores() -> int:
    return numba.config.NUMBA_NUM_THREADS


def offer_columns(columns: Sequence[tuple[int, bool, float]]) -> np.ndarray:
    """A stream's columns for the engine, from (number, categorical, resolution) in order of name."""
    offered = np.zeros(len(columns), COLUMN)
    offered[["number", "categorical", "resolution"]] = list(columns)
    return offered


class Job:
    """Rows, and what the engine finds of them. A row that is never run stays `BAD`."""

    def __init__(self, columns: np.ndarray, gap: int, values: Table, times: Floats, explained: bool) -> None:
        self.columns, self.gap, self.values, self.times = columns, gap, values, times
        columns["is_gap"] = columns["number"] == gap
        self.scores, self.thresholds = np.full((2, len(times)), np.nan)
        self.verdicts = np.zeros(len(times), np.int64)
        self.shared = np.zeros(len(times), bool)  # for the caller: rows that a key left to the shared model
        # Pages that no outlier writes to are never allocated.
        self.blame, self.expected = np.zeros((2, len(times) if explained else 0, len(columns)))

    def _bind(self, order: Ints, edges: Ints, models: Ints, growth: Ints) -> tuple[object, int]:
        rows = self.columns, self.gap, self.values, self.times
        found = self.scores, self.thresholds, self.verdicts, self.blame, self.expected
        return step.new_job.call(*rows, order, edges, models, growth, *found)

    def run(
        self, models: Sequence[CompiledModel], order: Ints, edges: Ints, mode: int, allowance: int
    ) -> int:
        """Take model i through the rows `order[edges[i] : edges[i + 1]]`. Return the bytes of growth."""
        growth = np.zeros(len(models), np.int64)
        _alive, address = self._bind(order, edges, np.array([m.address for m in models], np.int64), growth)
        threads = min(_cores(), len(models), len(order) // _ROWS_WORTH_A_THREAD)
        tasks = threads * _TASKS_A_THREAD if threads > 1 else 1
        cuts = np.unique(np.searchsorted(edges, np.linspace(0, len(order), tasks + 1))).tolist()
        run = step.run.call_without_gil

        def work(runs: tuple[int, int]) -> None:
            if not run(address, mode, *runs, allowance // tasks):
                raise MemoryError("the engine ran out of memory")

        if threads > 1:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(work, itertools.pairwise(cuts)))
        else:
            work((0, len(models)))
        return int(growth.sum())

    def run_model(self, model: CompiledModel, order: Ints, mode: int) -> None:
        """Take one model through rows. Rows that are not learnt are shared among copies of it."""
        shares = 1 if mode & step.LEARN else min(_cores(), len(order) // _ROWS_WORTH_A_COPY)
        models = [model, *(model.copy() for _ in range(shares - 1))]
        edges = np.linspace(0, len(order), len(models) + 1).round().astype(np.int64)
        self.run(models, order, edges, mode, UNLIMITED)


class OneRowJob(Job):
    """A job of one row whose arrays are reused, so that a call costs one crossing into compiled code."""

    def __init__(self, columns: np.ndarray, gap: int) -> None:
        super().__init__(columns, gap, np.zeros((1, len(columns))), np.zeros(1), explained=True)
        order, models, growth = np.zeros((3, 1), np.int64)
        self._alive, self._address = self._bind(order, np.array([0, 1], np.int64), models, growth)
        self._run = step.run.call
        self._write = functools.partial(struct.Struct(f"{len(columns)}d").pack_into, self.values.data, 0)
        # A memoryview reads and writes one item several times faster than NumPy.
        self._time, self._model, self.growth = self.times.data, models.data, growth.data
        self.score, self.threshold, self.verdict = self.scores.data, self.thresholds.data, self.verdicts.data

    def run_row(
        self,
        model: CompiledModel,
        values: Sequence[float],
        time: float,
        mode: int,
        allowance: int = UNLIMITED,
    ) -> None:
        self._write(*values)
        self._time[0] = time  # type: ignore[call-overload]
        self._model[0] = model.address
        self._run(self._address, mode, 0, 1, allowance)

    def run_again(self, model: CompiledModel, mode: int) -> None:
        self._model[0] = model.address
        self._run(self._address, mode, 0, 1, UNLIMITED)
