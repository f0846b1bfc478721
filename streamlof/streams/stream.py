"""The pipeline: rows are read, go through the stages as `Work`, and leave the stream's state changed."""

import collections
import functools
import itertools
import struct
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from streamlof.engine import step
from streamlof.engine.handles import SETTINGS, CompiledModel, Offer
from streamlof.engine.jit.transfer import Held
from streamlof.engine.job import EXPLAIN, JUDGE, LEARN
from streamlof.fields.layout import Layout
from streamlof.fields.rows import Row
from streamlof.fields.schema import UNSEEN_ROWS
from streamlof.state.records import Sections
from streamlof.streams import scoring
from streamlof.streams.batches import BatchReader, RaisingRow, Stretch
from streamlof.streams.intake import Intake
from streamlof.streams.keys import Entry, KeyTable
from streamlof.streams.locks import new_lock
from streamlof.streams.plan import Plan
from streamlof.streams.scoring import UNLIMITED
from streamlof.streams.stage import Stage
from streamlof.streams.work import BoundJob, RowJob, RowWork, Work

SomeStage = TypeVar("SomeStage", bound=Stage)


class Stream:
    """Callers hold `lock`, since scoring too writes to the engine's scratch space.

    What is compiled is made at first use, so that building a detector compiles nothing.
    """

    def __init__(self, plan: Plan) -> None:
        self.lock = new_lock()
        self.memo: dict[str, str] = {}
        self.tables = [KeyTable(plan.max_keys, plan.max_idle) for _ in plan.keyings or [None]]
        self.graph_budget = scoring.GRAPH_BYTES // len(self.tables)
        self._offered: tuple[Layout | None, Any] = None, None
        self.use(plan)

    def use(self, plan: Plan) -> None:
        """Start a plan's stages afresh."""
        self.plan, self.stages = plan, [make() for make in plan.stages]
        self.keeping = [stage for stage in self.stages if stage.has_parts]
        for slot, stage in enumerate(self.keeping, 1):
            stage.slot = slot
        self._preparing = [stage for stage in self.stages if type(stage).prepare is not Stage.prepare]
        self._needs = functools.reduce(int.__or__, (stage.needs for stage in self.stages), 0)
        self.explainers = [stage.explain for stage in self.stages if type(stage).explain is not Stage.explain]
        self.forget_row_work()

    def forget_row_work(self) -> None:
        self._row_work: RowWork | None = None
        self._lane: Callable[[Any, int], RowWork | None] | None = None

    def become(self, other: "Stream") -> None:
        """Take over all the state of another stream, which must not be used again."""
        self.__dict__ = vars(other) | {"lock": self.lock}
        self.forget_row_work()

    def stage(self, kind: type[SomeStage]) -> SomeStage:
        return next(stage for stage in self.stages if isinstance(stage, kind))

    @functools.cached_property
    def intake(self) -> Intake:
        return Intake(self.plan, self.tables)

    @functools.cached_property
    def engine(self) -> Held:
        return SETTINGS.create(self.plan.engine)

    @property
    def is_new(self) -> bool:
        return "intake" not in vars(self)

    def offer(self, layout: Layout) -> Offer:
        if self._offered[0] is not layout:
            self._offered = layout, scoring.offer_of(layout, self.plan.resolution)
        return self._offered[1]

    def roles(self) -> dict[str | int, str]:
        """Of a stream with keys, a total is a field that the key seen last takes for one."""
        table, schema = self.tables[0], self.intake.schema
        latest = next(reversed(table.entries.values()), table.common)
        totals = (
            [schema.layout.by_id.get(column) for column in latest.parts[0].totals()] if latest.parts else []
        )
        return schema.roles() | {field.label: "total" for field in totals if field}

    # Keys

    def furnish(self, entry: Entry, stored: Sections | None = None) -> Entry:
        """See that an entry has its parts. Raises ValueError if the stored ones are impossible."""
        if entry.parts is None:
            parts = [
                stage.new_part(self, stored.get(stage.name) if stored else None) for stage in self.keeping
            ]
            entry.parts = CompiledModel(self.engine, stored), *parts
            addresses = [getattr(part, "address", 0) for part in entry.parts]
            entry.addresses = struct.pack(f"{len(addresses)}q", *addresses)
        return entry

    def model_of(self, table: KeyTable, entry: Entry) -> CompiledModel:
        """A key's model, with the stream's present columns, to be read outside a job."""
        model: CompiledModel = self.furnish(entry).parts[0]
        lost = model.follow(self.offer(self.intake.schema.layout))
        table.graph_bytes -= 0 if entry is table.common else lost
        return model

    def every_entry(self) -> Iterator[tuple[KeyTable, Entry]]:
        for table in self.tables:
            for entry in itertools.chain([table.common], table.entries.values()):
                yield table, entry

    def see_off(self) -> None:
        """Tell the stages of the keys that have gone other than by a row."""
        for table in self.tables:
            departed, table.departed = table.departed, []
            for _, entry in departed:
                for stage in self.stages:
                    stage.lose(self, table, self.furnish(entry))
                scoring.drop_graphs(table, entry)

    # The pipeline

    def _run(self, work: Work) -> None:
        for stage in self._preparing:
            stage.prepare(self, work)
        if self.plan.keyings:
            for job in work.jobs:
                scoring.score_keys(job, work.mode, self.plan.fallback, self.graph_budget)
        else:
            scoring.score_alone(work)
        for stage in self.stages:
            stage.run(self, work)
        for _, table, entry in work.evicted:
            scoring.drop_graphs(table, entry)

    def _drop_columns(self, row: Row, layout: Layout) -> None:
        """The row has changed its key's role for some fields."""
        table = self.tables[0]
        entry = self.furnish(row.entries[0] if row.entries else table.common)
        scoring.drop_graphs(table, entry)
        for column in row.dropped:
            entry.parts[0].follow(self.offer(layout), column)

    def _warn_of_unseen(self, rows_before: int) -> None:
        for warning in self.intake.schema.unseen(rows_before):
            warnings.warn(warning, stacklevel=4)

    def run_one(self, x: Any, t: Any, mode: int) -> RowWork:
        """Raises BadRow. The work is good until the next call."""
        if t is None and self._lane and (work := self._lane(x, mode)):
            return work
        intake = self.intake
        if not mode & LEARN:
            row = intake.look(x, t)
            if row.error is not None:
                raise row.error
            return self._run_row(row, mode | self._needs if mode & JUDGE else mode)
        row = intake.take(x, t)
        work, schema = self._run_row(row, mode | self._needs), intake.schema
        if row.dropped or schema.rows >= schema.due:
            self._settle(row)
        if row.error is not None:
            raise row.error
        if schema.rows == UNSEEN_ROWS:
            self._warn_of_unseen(schema.rows - 1)
        elif row.lessons is None and t is None and not intake.reader.has_context:
            self._lane = self._open_lane(work) if work.layout is schema.layout else None
        return work

    def _open_lane(self, work: RowWork) -> Callable[[Any, int], RowWork | None]:
        """A quick way through for more rows like the last: plain values, with no time or key.

        The work stays as it is but for the values, until any other row closes the lane.
        """
        schema, read, write = self.intake.schema, self.intake.reader.read_plain, work.job.write_values
        needs, run = self._needs, self._run if self.stages else None
        until = min(schema.due, UNSEEN_ROWS if schema.rows < UNSEEN_ROWS else schema.due) - 1
        score = functools.partial(step.run.call, work.job.address, 0, 1)
        assert read is not None

        def lane(x: Any, mode: int) -> RowWork | None:
            values = read(x)
            if values is None or schema.rows >= until:
                return None
            write(*values)
            if mode & LEARN:
                schema.rows += 1
            if run is None:
                score(mode, UNLIMITED, 0)
            else:
                work.mode, work.notices = mode | needs if mode & (LEARN | JUDGE) else mode, ()
                run(work)
            return work

        return lane

    def _settle(self, row: Row) -> None:
        schema = self.intake.schema
        if row.dropped:
            self._drop_columns(row, schema.layout)
        if schema.rows >= schema.due:
            schema.tidy()

    def _run_row(self, row: Row, mode: int) -> RowWork:
        work, layout, self._lane = self._row_work, self.intake.schema.layout, None
        if work is None or work.layout is not layout:
            for table in self.tables:
                self.furnish(table.common)
            jobs = [RowJob(table, self.offer(layout), 1 + len(self.keeping)) for table in self.tables]
            work = self._row_work = RowWork(layout, jobs)
        work.hold(row, mode)
        if row.entries:
            work.evicted = ()
            for job, entry in zip(work.jobs, row.entries):  # noqa: B905
                job.reroute(entry if entry is None or entry.parts else self.furnish(entry))
                if job.table.departed:
                    work.evicted = [*work.evicted, *((0, job.table, gone) for _, gone in job.table.departed)]
                    job.table.departed.clear()
        self._run(work)
        return work

    def run_many(self, X: Any, t: Any, mode: int, raising: bool = True) -> list[Work]:
        """If `raising`, a bad row raises BadRow, and no other row has counted."""
        rows_before, reader = self.intake.schema.rows, BatchReader(self.intake, bool(mode & LEARN), raising)
        mode, self._lane = mode | self._needs if mode & (LEARN | JUDGE) else mode, None
        try:
            stretches = collections.deque(reader.read(X, t))
        except RaisingRow as raised:
            if mode & LEARN:
                self._run_row(raised.row, mode)
                self._settle(raised.row)
            raise raised.error from None
        works = []
        while stretches:
            stretch = stretches.popleft()
            work = self.work_of(stretch, mode)
            work.strangers = reader.strangers
            self._run(work)
            if stretch.last and stretch.last.dropped:
                self._drop_columns(stretch.last, stretch.layout)
            work.evicted = ()
            for job in work.jobs:
                job.entries = []  # results must not keep models alive
            works.append(work)
        self._warn_of_unseen(rows_before)
        return works

    def work_of(
        self, stretch: Stretch, mode: int, entries: Sequence[Sequence[Entry | None]] | None = None
    ) -> Work:
        """`entries` has, for each table, each row's; by default, those that reading found."""
        read, jobs = stretch.arrays(), []
        entries = entries or [stretch.joined("entries", number) for number in range(len(self.plan.keyings))]
        for number, table in enumerate(self.tables):
            own = {name: array.copy() for name, array in read.items() if number and name == "values"}
            jobs.append(
                BoundJob(table, self.offer(stretch.layout), read | own, bool(mode & (JUDGE | EXPLAIN)))
            )
            routed = entries[number] if entries else None
            jobs[-1].route(*self._runs(table, routed, stretch.count), 1 + len(self.keeping))
        work = Work(stretch.layout, jobs, mode, stretch.start)
        work.keys = [stretch.joined("keys", number) for number in range(len(self.plan.keyings))]
        work.errors, work.evicted = stretch.errors, sorted(stretch.evicted, key=lambda eviction: eviction[0])
        return work

    def _runs(
        self, table: KeyTable, entries: Sequence[Entry | None] | None, count: int
    ) -> tuple[list[Entry], np.ndarray]:
        common = self.furnish(table.common)
        if entries is None:
            return [common], np.zeros(count, np.int64)
        runs: dict[Any, int] = collections.defaultdict(itertools.count().__next__, {None: -1})
        numbers = np.fromiter(map(runs.__getitem__, entries), np.int64, count)
        return [self.furnish(entry) for entry in runs if entry is not None], numbers

    def pass_time(self, time: float) -> list[Any]:
        """The caller says that this time has come. Return the stages' notices."""
        self.intake.pass_time(time)
        self._lane = None
        notices = [notice for stage in self.stages for notice in stage.pass_time(self, time)]
        self.see_off()
        return notices
