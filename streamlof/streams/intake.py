"""The read stage for one row: its values, the clock's word on its time, its keys, and what it teaches."""

import math
from datetime import UTC, datetime, timedelta

import msgspec

from streamlof.engine import clock
from streamlof.engine.clock import BELIEVED, CLOCK, ROWS_TO_CONFIRM, WILD
from streamlof.errors import BadRow
from streamlof.fields.keying import key_number
from streamlof.fields.learning import learn, learn_refusals
from streamlof.fields.rows import Row, RowReader
from streamlof.fields.schema import Schema, SchemaState
from streamlof.state.records import Section, require
from streamlof.streams.keys import Entry, KeyTable
from streamlof.streams.plan import Plan


def _date(seconds: float) -> str:
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=min(max(seconds, -6e10), 2.5e11))
    return f"{moment:%Y-%m-%d}"


class Intake:
    def __init__(self, plan: Plan, tables: list[KeyTable], section: Section | None = None) -> None:
        self.plan, self.tables, self.keyed = plan, tables, bool(plan.keyings)
        self.clock = CLOCK.create()
        self.load(section or {})

    def load(self, section: Section) -> None:
        """Raises ValueError."""
        state = msgspec.convert(section["schema"], SchemaState) if section else None
        require(state is None or state.is_possible(self.plan.fields.gap), "fields")
        counters = CLOCK.checked(section.get("clock", {}))
        require(all(value < math.inf for value in counters.values()) and counters["steps"] >= 0, "clock")
        CLOCK.write(self.clock.address, counters)
        self.schema = Schema(self.plan.fields, state)
        self.follow(self.plan)

    def follow(self, plan: Plan) -> None:
        """Take up settings, and the clock as it stands."""
        counters = CLOCK.read(self.clock.address)
        self.now, self.elapsed = counters["now"], counters["now"] + counters["lost"]
        self.plan, self.reader = plan, RowReader(self.schema, plan.keyings, plan.needs_time, self._witness_of)

    def save(self) -> Section:
        return {"schema": self.schema.state(), "clock": CLOCK.read(self.clock.address)}

    def _witness_of(self, row: Row) -> tuple[Entry | None, int]:
        table = self.tables[0]
        if not self.keyed:
            return table.common, 1
        return table.entries.get(row.keys[0] or ""), table.state.created

    def look(self, x: object, t: object) -> Row:
        """A row that is not to be learnt. Nothing changes."""
        row = self.reader.read(x, t, False)
        row.now = self.now
        if self.keyed:
            pairs = zip(self.tables, row.keys, strict=True)
            row.entries = tuple(
                None if key is None else table.entries.get(key, table.stranger) for table, key in pairs
            )
        return row

    def take(self, x: object, t: object) -> Row:
        """A row to learn. Once the models have had it, `Stream.settle` must follow."""
        row = self.reader.read(x, t, True)
        if row.time == row.time and row.error is None:
            self.keep_time(row)
        row.now = self.now
        if row.error is not None:
            return self.refuse(row)
        if self.keyed:
            for number, key in enumerate(row.keys):
                row.entries += (self.tables[number].touch(key, self.elapsed, row.doubt),)
        if row.lessons is None:
            self.schema.rows += 1
        else:
            row.dropped = learn(self.reader, row, row.lessons)
        return row

    def keep_time(self, row: Row) -> None:
        key = key_number(row.keys[0] or "") if self.keyed else 0
        row.doubt, self.now, self.elapsed = clock.advance.call(self.clock.address, row.time, key)
        if row.doubt != WILD:
            return
        if not self.reader.needs_time:  # nothing expires by time, so the row just follows the one before
            row.doubt, row.time = BELIEVED, self.now
        else:
            row.error = BadRow(
                f"its time, {_date(row.time)}, is more than a year from the clock, {_date(self.now)}; "
                f"it takes {ROWS_TO_CONFIRM} such rows in a row to be believed",
                self.reader.time,
            )

    def refuse(self, row: Row) -> Row:
        """A bad row counts as evidence, and reaches the later stages of those of its keys that are known."""
        if self.keyed:
            known = [
                (table, table.entries.get(key or ""))
                for table, key in zip(self.tables, row.keys, strict=True)
            ]
            row.entries = tuple(entry and table.mark(entry) for table, entry in known)
        if row.lessons is not None and row.lessons.refused:
            row.dropped = learn_refusals(self.reader, row, row.lessons)
        return row

    def pass_time(self, time: float) -> None:
        clock.trust.call(self.clock.address, time)
        self.follow(self.plan)
        for table in self.tables:
            if table.max_idle < math.inf:
                table.evict_idle(self.elapsed)

    def forget(self, key: str) -> None:
        number = key_number(key)
        for field in self.schema.fields.values():
            for role in filter(None, (field, field.twin)):
                role.forget(number)
        self.schema.revised()
        counters = CLOCK.read(self.clock.address)
        CLOCK.write(
            self.clock.address,
            {name: any_key for name, any_key in clock.ANY_KEYS.items() if counters[name] == number},
        )
