"""How one event looks: against each of its entities' habits and labels, and against the confirmed frauds."""

import numpy as np

from streamlof.engine.jit.compiler import inlined, kernel
from streamlof.engine.jit.structs import Floats, borrow
from streamlof.engine.job import Job
from streamlof.engine.risk import likeness, recipe
from streamlof.engine.risk.events import Events, day_of, entity_of, has_entity
from streamlof.engine.risk.habits import habit, is_known, is_marked, level_of, oddity_of, value_of
from streamlof.engine.risk.spells import activity_at, frauds_told, risk_of
from streamlof.engine.risk.state import HOUR_OF_DAY, NO_COLUMN, Entity, Population

# What `compare_with_frauds` counts an event as.
NOTHING, EXPECTED, FRAUD = range(3)


@inlined
def level_in(events: Events, row: int, at: int) -> float:
    """The level of the job's n-th column in order of name; NaN unless it is a number that has a place."""
    job = borrow(Job, events.jobs[0])
    column = job.columns[at]
    if column.categorical or events.places[column.number] < 0:
        return np.nan
    return level_of(job.values[row, column.number])


@kernel
def look_under_key(events: Events, population: Population, row: int, key: int, is_label: bool) -> None:
    """Fill in what a row's entity makes of it, but for the detector's part."""
    job, under = borrow(Job, events.jobs[0]), events.under[row * len(events.jobs) + key]
    under.oddity = under.habit_oddity = under.deviation = under.usual = under.activity = under.risk = 0.0
    under.flagged, under.column, under.frauds, under.labelled = 0, NO_COLUMN, 0, 0
    if not has_entity(events, key, row):
        return
    entity = borrow(Entity, entity_of(events, key, row))
    day = day_of(job, row, entity, is_label)
    under.activity = activity_at(entity, day) / recipe.ACTIVITY_DAYS
    under.risk = risk_of(entity, population, key, day)
    under.frauds, under.labelled = frauds_told(entity), entity.labels
    for at in range(len(job.columns)):
        level, number = level_in(events, row, at), job.columns[at].number
        if not np.isnan(level) and is_known(population.habits, events.places[number]):
            usual, spread = habit(entity.habits, population.habits, events.places[number])
            oddity = oddity_of((level - usual) / spread)
            if oddity > under.habit_oddity:
                under.habit_oddity, under.deviation = oddity, (level - usual) / spread
                under.column, under.usual = number, value_of(usual)


@kernel
def marked_column(events: Events, row: int) -> int:
    job, account = borrow(Job, events.jobs[0]), borrow(Entity, entity_of(events, 0, row))
    for at in range(len(job.columns)):
        level, number = level_in(events, row, at), job.columns[at].number
        if not np.isnan(level) and is_marked(account.habits, events.places[number], level):
            return number
    return NO_COLUMN


@kernel
def _visit(
    tables: Floats, table: int, bins: int, bin: int, counted: int, weight: float, so_far: float
) -> float:
    """The likeness so far, times this table's."""
    ratio = likeness.bin_ratio(tables, table, bin)
    if counted != NOTHING:
        weight = weight if counted == FRAUD else min(weight * so_far, recipe.MOST_WEIGHT)
        likeness.count(tables, table, bins, bin, counted == FRAUD, weight)
    return min(max(so_far * ratio, 1 / recipe.MOST_LIKENESS), recipe.MOST_LIKENESS)


@kernel
def _visit_number(
    events: Events, population: Population, row: int, at: int, counted: int, weight: float, so_far: float
) -> float:
    level, keys, tables = level_in(events, row, at), len(events.jobs), population.tables
    place = events.places[borrow(Job, events.jobs[0]).columns[at].number]
    table, bin = likeness.coarse_table(place, keys), likeness.coarse_bin(level)
    so_far = _visit(tables, table, recipe.COARSE_BINS, bin, counted, weight, so_far)
    for key in range(keys):
        if has_entity(events, key, row) and is_known(population.habits, place):
            usual, spread = habit(
                borrow(Entity, entity_of(events, key, row)).habits, population.habits, place
            )
            table, bin = (
                likeness.deviation_table(place, keys, key),
                likeness.deviation_bin((level - usual) / spread),
            )
            so_far = _visit(tables, table, recipe.DEVIATION_BINS, bin, counted, weight, so_far)
    table, bin = likeness.fine_table(place, keys), likeness.fine_bin(level)
    return _visit(tables, table, recipe.FINE_BINS, bin, counted, weight, so_far)


@kernel
def compare_with_frauds(
    events: Events, population: Population, row: int, counted: int, weight: float
) -> None:
    """Find the row's likeness, then count it. `weight` is a fraud's weight, or an event's ratio so far."""
    job, found, tables = borrow(Job, events.jobs[0]), events.found[row], population.tables
    so_far, most, found.likest = 1.0, 1.0, NO_COLUMN
    for at in range(len(job.columns)):
        column, before = job.columns[at], so_far
        value, place = job.values[row, column.number], events.places[column.number]
        if place < 0 or np.isnan(value):
            continue
        if column.categorical:
            table, bin = likeness.fine_table(place, len(events.jobs)), likeness.category_bin(value)
            so_far = _visit(tables, table, recipe.FINE_BINS, bin, counted, weight, so_far)
        else:
            so_far = _visit_number(events, population, row, at, counted, weight, so_far)
        if so_far / before > most:
            most, found.likest = so_far / before, column.number
    found.likeness = so_far
    if not np.isnan(job.times[row]):
        bin = likeness.hour_bin(job.times[row] / recipe.SECONDS_A_DAY)
        found.likeness = _visit(tables, likeness.HOUR_TABLE, recipe.HOURS, bin, counted, weight, so_far)
        if found.likeness / so_far > most:
            found.likest = HOUR_OF_DAY
