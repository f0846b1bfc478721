"""One stream with a model for each key. Its own model is the one that keys share until theirs is ready."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamlof.engine.handles import CompiledModel, Survey
from streamlof.engine.jobs import Job
from streamlof.engine.step import LEARN, NOT_READY, SHARED
from streamlof.errors import SnapshotError
from streamlof.fields.batches import Batch
from streamlof.fields.field import Field
from streamlof.fields.schema import Row, Schema
from streamlof.fields.values import to_key
from streamlof.streams.keys import Entry, KeyTable
from streamlof.streams.records import Checkpoint, KeyRecord, Snapshot, require, seal, unseal
from streamlof.streams.stream import Plan, Stream

_ROWS_ROUTED_AT_ONCE = 1 << 18  # bounds the evicted models that a batch keeps alive


class KeyedStream(Stream):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.table = KeyTable(plan)

    @functools.cached_property
    def _blank(self) -> CompiledModel:
        """Stands in for a key that has no model, when nothing is learnt."""
        return CompiledModel(self.plan.engine)

    def models(self) -> list[CompiledModel]:
        return [self.model, *(entry.model for entry in self.table.entries.values())]

    def windows(self, key: Any) -> dict[str | None, CompiledModel]:
        entries = self.table.entries
        if key is not None and to_key(key) not in entries:
            raise KeyError(f"there is no model for the key {key!r}")
        return {name: entries[name].model for name in (entries if key is None else [to_key(key)])}

    def survey(self, model: CompiledModel, judged: bool) -> Survey:
        before = model.graph_bytes()
        found = model.survey(judged)
        if model.graph_bytes() - before > self.table.allowance:
            model.drop_graphs()
        self.table.settle(model.graph_bytes() - before, 0)
        return found

    def _held(self, key: str) -> CompiledModel:
        entry = self.table.entries.get(key)
        return self._blank if entry is None else entry.model

    def _run_row(self, row: Row, mode: int) -> str:
        job, table = self.job, self.table
        model = table.touch(row.key, self.clock.now) if mode & LEARN else self._held(row.key)
        job.run_row(model, row.values, row.time, mode, table.allowance)
        table.settle(job.growth[0], 1)
        if job.verdict[0] != NOT_READY or not self.plan.fallback:
            return "key"
        job.run_again(self.model, mode | SHARED)
        return "shared"

    def _run_rows(self, job: Job, batch: Batch, rows: np.ndarray, mode: int) -> None:
        for start in range(0, len(rows), _ROWS_ROUTED_AT_ONCE):
            self._run_keys(job, batch, rows[start : start + _ROWS_ROUTED_AT_ONCE], mode)
        if self.plan.fallback:
            unjudged = rows[job.verdicts[rows] == NOT_READY]
            job.shared[unjudged] = True
            job.run_model(self.model, unjudged, mode | SHARED)

    def _run_keys(self, job: Job, batch: Batch, rows: np.ndarray, mode: int) -> None:
        """Keys do not affect each other, so each takes all its rows in one run, which spares the cache."""
        keys, numbers = list(batch.keys), batch.key_numbers[rows]
        runs: dict[CompiledModel, int] = {}
        if mode & LEARN:  # row by row, since any row may evict a key
            owners = map(
                self.table.touch, map(keys.__getitem__, numbers.tolist()), batch.clocks[rows].tolist()
            )
            run_of_row = np.array([runs.setdefault(model, len(runs)) for model in owners])
        else:
            run_of_key = np.zeros(len(keys), np.int64)
            for number in np.flatnonzero(np.bincount(numbers)).tolist():
                run_of_key[number] = runs.setdefault(self._held(keys[number]), len(runs))
            run_of_row = run_of_key[numbers]
        narrow = run_of_row.astype(np.min_scalar_type(len(runs)))  # NumPy sorts 16 bits by radix
        edges = np.concatenate(([0], np.cumsum(np.bincount(run_of_row))))
        growth = job.run(
            list(runs), rows[np.argsort(narrow, kind="stable")], edges, mode, self.table.allowance
        )
        self.table.settle(growth, len(runs))

    def _revise(self, dropped: Sequence[Field], rewind_to: float | None) -> None:
        self.table.revise_all(math.inf if rewind_to is None else rewind_to)
        super()._revise(dropped, rewind_to)

    def _key_record(self, key: str) -> bytes:
        entry = self.table.entries[key]
        return seal(KeyRecord(key, entry.serial, entry.seen_at, entry.model.state()))

    def _records(self) -> Snapshot:
        keys = self.table.entries
        return Snapshot(self._shared_record(len(keys)), {key: self._key_record(key) for key in keys})

    def checkpoint(self, full: bool) -> Checkpoint:
        with self.lock:
            changed, evicted = self.table.take_changes(full)
            shared = self._shared_record(len(self.table.entries))
            return Checkpoint(shared, {key: self._key_record(key) for key in changed}, evicted)

    def _restore_keys(self, records: Mapping[str, bytes], schema: Schema) -> None:
        entries = []
        for key, data in records.items():
            record = unseal(data, KeyRecord)
            if record.key != key:
                raise SnapshotError(f"the record given for the key {key!r} is that of {record.key!r}")
            require(0 < record.serial < 2**60 and record.seen_at < math.inf, "key record")
            model = self._revive(record.model, schema)
            entries.append((key, Entry(model, record.serial, record.seen_at, stored=True)))
        self.table = KeyTable(self.plan, entries)
