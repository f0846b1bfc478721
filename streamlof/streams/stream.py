"""One stream with one model: rows are read, the clock is kept, and the engine is called."""

import functools
import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamlof.engine import step
from streamlof.engine.handles import CompiledModel, ModelState, Survey, pack_settings
from streamlof.engine.jobs import Job, OneRowJob, offer_columns
from streamlof.engine.step import EXPLAIN, JUDGE, LEARN, SCORE
from streamlof.errors import SnapshotError
from streamlof.fields.batches import Batch, read_batch
from streamlof.fields.clock import Clock
from streamlof.fields.field import Field
from streamlof.fields.schema import Row, Schema, name_order
from streamlof.fields.settings import Fields
from streamlof.streams.records import SharedRecord, Snapshot, require, seal, unseal
from streamlof.streams.results import KINDS, TOP_REASONS, Detection, Detections, Reason, reasons_for


class Plan(NamedTuple):
    """A detector's settings, as a stream needs them."""

    description: dict[str, Any]
    engine: np.ndarray
    fields: Fields
    needs_time: bool
    resolution: dict[str, float]
    key: str | None = None
    fallback: bool = False
    max_keys: int = 0
    max_idle: float = math.inf


def _differences(stored: Any, present: Any, name: str = "") -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(present, dict):
        for inner in stored | present:
            yield from _differences(stored.get(inner), present.get(inner), inner)
    elif isinstance(stored, list) and isinstance(present, list) and set(map(str, stored)) == set(present):
        return  # the order of names does not matter
    elif stored != present:
        yield f"{name} was {stored!r} and is now {present!r}"


class Stream:
    """Every call holds `lock`, since scoring too writes to the engine's scratch space."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.lock, self.clock = plan, threading.RLock(), Clock()
        self.schema = Schema(plan.fields, plan.key, plan.needs_time)

    @functools.cached_property
    def model(self) -> CompiledModel:
        """Made at first use, so that building a detector compiles nothing."""
        return CompiledModel(self.plan.engine)

    def models(self) -> list[CompiledModel]:
        return [self.model]

    def windows(self, key: Any) -> dict[str | None, CompiledModel]:
        return {None: self.model}

    def survey(self, model: CompiledModel, judged: bool) -> Survey:
        return model.survey(judged)

    def _layout(self) -> tuple[np.ndarray, int]:
        columns = self.schema.columns
        by_name = sorted(range(len(columns)), key=lambda number: name_order(columns[number][0]))
        offered = [(n, columns[n][1], self.plan.resolution.get(columns[n][0], 0.0)) for n in by_name]
        return offer_columns(offered), self.schema.gap.column if self.schema.gap else -1

    @functools.cached_property
    def job(self) -> OneRowJob:
        return OneRowJob(*self._layout())

    def _use_schema(self, schema: Schema) -> None:
        self.schema = schema
        if "job" in vars(self) and len(self.job.columns) != len(schema.columns):
            del self.job

    # One row

    def _run_row(self, row: Row, mode: int) -> str | None:
        """Leave the findings in `job`, and say which model made them."""
        self.job.run_row(self.model, row.values, row.time, mode)
        return None

    def _learn_row(self, row: Row, mode: int) -> str | None:
        went_back = self.clock.advance(row.time)
        if not (went_back or row.lessons or row.strangers):
            return self._run_row(row, mode)
        if row.lessons:
            self.schema.learn(row)
        self.schema.remember_names(row)
        self._use_schema(self.schema)
        judge = self._run_row(row, mode)
        if row.dropped or went_back:
            self._revise(row.dropped, row.time if went_back else None)
        return judge

    def _revise(self, dropped: Sequence[Field], rewind_to: float | None) -> None:
        for model in self.models():
            for field in dropped:
                model.drop_column(field.column)
            if rewind_to is not None:
                model.rewind(rewind_to)

    def _reasons(self, row: Row, most: int | None) -> list[Reason]:
        found = [part[0].tolist() for part in (self.job.values, self.job.blame, self.job.expected)]
        return reasons_for(self.schema.features(row.dropped), found, row.strangers, most)

    def score_one(self, x: Any, t: Any) -> float:
        with self.lock:
            self._run_row(self.schema.read(x, t, False), SCORE)
            return self.job.score[0]

    def learn_one(self, x: Any, t: Any) -> None:
        with self.lock:
            self._learn_row(self.schema.read(x, t, True), LEARN)

    def detect_one(self, x: Any, t: Any) -> Detection:
        with self.lock:
            row = self.schema.read(x, t, True)
            judge = self._learn_row(row, SCORE | JUDGE | LEARN)
            job = self.job
            verdict = job.verdict[0]
            flagged, ready = verdict >= step.OUTLIER, verdict >= step.ORDINARY
            reasons = tuple(self._reasons(row, TOP_REASONS)) if flagged else ()
            return Detection(
                job.score[0], flagged, job.threshold[0], ready, KINDS.get(verdict), judge, reasons
            )

    def explain_one(self, x: Any, t: Any) -> list[Reason]:
        with self.lock:
            row = self.schema.read(x, t, False)
            self._run_row(row, SCORE | EXPLAIN)
            return self._reasons(row, None) if self.job.verdict[0] >= step.ORDINARY else []

    # Many rows

    def _run_rows(self, job: Job, batch: Batch, rows: np.ndarray, mode: int) -> None:
        job.run_model(self.model, rows, mode)

    def run_many(self, X: Any, t: Any, mode: int, raising: bool = True) -> tuple[Job, Batch]:
        with self.lock:
            batch = read_batch(self.schema, self.clock, X, t, bool(mode & LEARN), raising)
            self._use_schema(batch.schema)
            self.clock = batch.clock
            job = Job(*self._layout(), batch.values, batch.times, explained=bool(mode & JUDGE))
            rows, start = batch.good_rows(), 0
            for last in sorted(batch.dropped.keys() | batch.rewinds):
                stop = int(np.searchsorted(rows, last, "right"))
                self._run_rows(job, batch, rows[start:stop], mode)
                rewind_to = float(batch.times[last]) if last in batch.rewinds else None
                self._revise(batch.dropped.get(last, []), rewind_to)
                start = stop
            self._run_rows(job, batch, rows[start:], mode)
            return job, batch

    def detect_many(self, X: Any, t: Any, learn: bool, raising: bool) -> Detections:
        with self.lock:
            job, batch = self.run_many(X, t, SCORE | JUDGE | (LEARN if learn else 0), raising)
            shared = None if self.plan.key is None else job.shared
            return Detections(job, shared, batch.errors, batch.features(), batch.strangers)

    # Stored state

    def _shared_record(self, keys: int = 0) -> bytes:
        return seal(
            SharedRecord(self.plan.description, self.schema.state(), self.clock, self.model.state(), keys)
        )

    def _records(self) -> Snapshot:
        return Snapshot(self._shared_record(), {})

    def snapshot(self) -> bytes:
        with self.lock:
            return seal(self._records())

    def _revive(self, state: ModelState, schema: Schema) -> CompiledModel:
        try:
            return CompiledModel(self.plan.engine, state, len(schema.columns))
        except ValueError as error:
            raise SnapshotError(f"the snapshot is not valid: {error}") from None

    def _restore_keys(self, records: Mapping[str, bytes], schema: Schema) -> None:
        """A lone detector has none."""

    def restore(self, shared: bytes, keys: Mapping[str, bytes]) -> None:
        """Raises SnapshotError, and then changes nothing."""
        record = unseal(shared, SharedRecord)
        if changes := list(_differences(record.settings, self.plan.description)):
            raise SnapshotError(f"the state was saved with other settings: {'; '.join(changes)}")
        if len(keys) != record.keys:
            raise SnapshotError(f"the state was saved with {record.keys} keys, but {len(keys)} were given")
        require(record.keys <= self.plan.max_keys, "number of keys")
        require(record.schema.is_possible(self.plan.fields.gap), "fields")
        require(record.clock.is_possible(), "clock")
        schema = Schema(self.plan.fields, self.plan.key, self.plan.needs_time, record.schema)
        model = self._revive(record.model, schema)
        with self.lock:
            self._restore_keys(keys, schema)
            self.schema, self.clock, self.model = schema, record.clock, model
            vars(self).pop("job", None)

    def __getstate__(self) -> tuple[Plan, bytes]:
        return self.plan, self.snapshot()

    def __setstate__(self, state: tuple[Plan, bytes]) -> None:
        if state[0].engine.dtype != pack_settings().dtype:
            raise SnapshotError("the model was pickled by another release; only snapshots carry over")
        type(self).__init__(self, state[0])
        snapshot = unseal(state[1], Snapshot)
        self.restore(snapshot.shared, snapshot.keys)
