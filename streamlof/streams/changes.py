"""Changing a stream other than by rows: its settings, and the erasure of a key."""

import math

from streamlof.engine.clock import CLOCK
from streamlof.engine.handles import SETTINGS
from streamlof.state.records import KeyRecord
from streamlof.streams import scoring
from streamlof.streams.keys import Entry, KeyTable
from streamlof.streams.plan import Plan
from streamlof.streams.stream import Stream


def _judging(plan: Plan) -> str:
    return repr(
        [plan.engine["threshold"], plan.engine["contamination"]]
    )  # as text, since NaN stands for none


def replan(stream: Stream, plan: Plan) -> None:
    """Go on under a plan that differs only in what needs no new learning."""
    intake, before = stream.intake, stream.plan
    saved = {stage.name: stage.save() for stage in stream.stages}
    stream.use(plan)
    for stage in stream.stages:
        stage.load(stream, saved.get(stage.name, {}))
    SETTINGS.write(stream.engine.address, plan.engine)
    intake.schema.resettle(plan.fields)
    intake.follow(plan)
    for table in stream.tables if plan.keyings else ():
        table.max_keys, table.max_idle = plan.max_keys, plan.max_idle
        table.evict_down_to(plan.max_keys)
        if before.max_idle == math.inf and intake.now > -math.inf:
            timed = (entry.seen_at for entry in table.entries.values() if entry.seen_at > -math.inf)
            table.state.first_time = next(timed, intake.elapsed)
    stream.see_off()
    if before.fields != plan.fields or (
        _judging(before) != _judging(plan) and math.isnan(plan.engine["threshold"])
    ):
        for table, entry in stream.every_entry():
            scoring.drop_graphs(table, table.mark(entry))
            model = stream.model_of(table, entry)
            model.refit()
            model.drop_graphs()


def start_from_part(stream: Stream) -> None:
    """The shared models hold rows of keys that were left out, and the next row may be from any time."""
    for table in stream.tables:
        table.state.has_evicted, table.state.first_time = True, math.inf
    CLOCK.write(stream.intake.clock.address, CLOCK.defaults)
    stream.intake.follow(stream.plan)


def adopt(stream: Stream, keys: list[tuple[KeyRecord, Entry]]) -> None:
    for record, entry in keys:
        table = stream.tables[record.table]
        entry.key = record.respelt or entry.key
        if entry.key in table.entries:
            table.remove(table.entries[entry.key])
        table.serial += 1
        entry.serial, entry.seen_at, entry.floor = table.serial, stream.intake.elapsed, table.state.floor
        table.add(entry)
    stream.see_off()


def forget(stream: Stream, table: KeyTable, key: str) -> None:
    entry = table.entries.get(key)
    if entry is None and not table.state.has_evicted:
        return
    if entry is not None:
        table.remove(entry)
        stream.see_off()
    for stage in stream.stages:
        stage.forget(stream, table, key)
    stream.intake.forget(key)
    table.common = Entry()  # its rows cannot be told from other keys'
    stream.forget_row_work()
